// The pages about what runs: applications, and the cluster.

/** @import { Application, Part, View } from "./api.js" */
import { address, counted, empty, h, number, perSecond, pill, quiet, table, time } from "./dom.js";
import { graph, invalidCommands } from "./graph.js";

/** With more than this many, a table takes the place of the graphs. */
const MOST_GRAPHS = 4;

/** @param {View} view @param {Application} application @param {(own: Application) => number | undefined} total */
function rate({ overview, earlier }, application, total) {
  const before = earlier.applications.find(({ name }) => name === application.name);
  const [now, then] = [total(application) ?? 0, before && total(before)];
  return then === undefined || overview.time === earlier.time
    ? 0
    : (Math.max(now - then, 0) * 1000) / (overview.time - earlier.time);
}

/** @param {View} view @param {Application} application */
function lag({ overview }, application) {
  const found = overview.cluster?.applications.find(({ name }) => name === application.name)?.lag;
  return typeof found === "number" ? number(found) : "–";
}

/** @param {View} view @param {Application} application */
function card(view, application) {
  const { name, version, revision, state, problem, guarantee, edges } = application;
  const rates = edges.map(({ from, to }) =>
    rate(view, application, (own) => own.edges.find((edge) => edge.from === from && edge.to === to)?.total),
  );
  return h(
    "section",
    { class: "card" },
    h(
      "div",
      { class: "bar" },
      h("h2", {}, h("a", { href: address("applications", name) }, name)),
      pill(state),
      quiet(`version ${version} · revision ${revision} · ${guarantee} · lag ${lag(view, application)}`),
      h("a", { class: "push", href: address("traces", "", { application: name }) }, "Traces"),
      h("a", { href: address("logs", "", { application: name }) }, "Logs"),
      h("a", { href: address("dead-letters", "", { application: name }) }, "Dead letters"),
    ),
    problem && h("p", { class: "notice" }, problem),
    graph(application, rates),
  );
}

/** @param {number} count */
function failures(count) {
  return h("span", { class: count ? "bad" : "quiet" }, number(count));
}

/** @param {Application} application */
function counts({ parts }) {
  /** @param {Part} part */
  const subparts = (part) =>
    Object.entries(part.counts).map(([name, count]) => h("span", { class: "count" }, quiet(`${name} `), number(count)));
  return table(
    ["Part", "Kind", "Messages on this instance|wide", "Filtered|number", "Skipped|number", "Dead-lettered|number"],
    parts.map((part) => [
      part.name,
      quiet(part.kind),
      subparts(part).length ? subparts(part) : quiet("none yet"),
      number(part.filtered),
      failures(part.skipped),
      failures(part.deadLettered),
    ]),
  );
}

/** @param {View} view @param {Application[]} all */
function list(view, all) {
  /** @param {Application} application @param {(part: Part) => number} count */
  const sum = (application, count) => failures(application.parts.reduce((total, part) => total + count(part), 0));
  const troubledFirst = all.toSorted(
    (a, b) =>
      Number(a.state === "running") - Number(b.state === "running") ||
      a.name.localeCompare(b.name, "en", { numeric: true }),
  );
  return table(
    [
      "Application",
      "State",
      "Version",
      "Reads|number",
      "Lag|number",
      "Invalid|number",
      "Failed|number",
      "Problem|wide",
    ],
    troubledFirst.map((own) => [
      h("a", { href: address("applications", own.name) }, own.name),
      pill(own.state),
      own.version,
      perSecond(rate(view, own, ({ total }) => total)),
      lag(view, own),
      sum(own, invalidCommands),
      sum(own, (part) => part.skipped + part.deadLettered),
      quiet(own.problem),
    ]),
  );
}

/** @param {View} view @returns {Element[]} */
export function applications(view) {
  const all = view.overview.applications;
  if (view.subject) {
    const own = all.find(({ name }) => name === view.subject);
    return own
      ? [h("h1", {}, own.name), card(view, own), counts(own)]
      : [empty("No such application runs here", h("a", { href: "#/applications" }, "See those that do"))];
  }
  const search = view.query.get("name") ?? "";
  const shown = all.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  const running = all.filter(({ state }) => state === "running").length;
  const heading = h(
    "div",
    { class: "bar" },
    h("h1", {}, "Applications"),
    quiet(`${running} of ${all.length} running in ${view.overview.namespace}`),
    all.length > MOST_GRAPHS &&
      h("input", {
        class: "push",
        type: "search",
        name: "name",
        value: search,
        placeholder: "Filter by name",
        "aria-label": "Filter by name",
      }),
  );
  if (all.length === 0)
    return [
      heading,
      empty(
        "Nothing runs here yet",
        "Make an application with ",
        h("code", {}, "weir new"),
        ", or send one with ",
        h("code", {}, "weir deploy"),
        ".",
      ),
    ];
  if (shown.length === 0) return [heading, empty("No application has that in its name")];
  return [heading, ...(shown.length > MOST_GRAPHS ? [list(view, shown)] : shown.map((own) => card(view, own)))];
}

/** @param {View} view @returns {Element[]} */
export function cluster({ overview }) {
  const { cluster, namespace, instance } = overview;
  if (!cluster)
    return [
      h("h1", {}, "Cluster"),
      empty(
        "This instance has not joined yet",
        "It joins once it can read and write the control topic. ",
        h("a", { href: "#/logs" }, "The log"),
        " says what it waits for.",
      ),
    ];
  return [
    h(
      "div",
      { class: "bar" },
      h("h1", {}, "Cluster"),
      quiet(`${counted(cluster.instances.length, "instance")} in ${namespace}`),
    ),
    table(
      ["Instance|wide", "Role", "weir", "Runs", "Applications|number", "Last heard"],
      cluster.instances.map((own) => [
        [h("code", {}, own.id), own.id === instance && quiet(" (this one)")],
        pill(own.id === cluster.leader ? "leader" : "member"),
        own.version,
        own.runs,
        own.applications.length,
        time(own.lastHeard),
      ]),
    ),
    table(
      ["Application", "State", "Version", "Revision|number", "Instances|number", "Lag|number", "Last error|wide"],
      cluster.applications.map((own) => [
        own.name,
        pill(own.state),
        own.version,
        own.revision,
        own.instances,
        own.lag === null ? "–" : number(own.lag),
        quiet(own.lastError),
      ]),
    ),
  ];
}
