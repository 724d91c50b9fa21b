// The page of the applications that run on this instance, and the page of one of them.

/** @import { Application, Edge, Part, View } from "./api.js" */
import { h } from "./dom.js";
import { formatLag, formatNumber, formatRate } from "./format.js";
import { graph, invalidCommands } from "./graph.js";
import { address } from "./route.js";
import { timeLagsOf, timesTable } from "./times.js";
import { code, emptyState, link, muted, numberColumn, pill, table, wideColumn } from "./widgets.js";

/** With more applications than this, a table takes the place of their graphs. */
const MAX_GRAPHS = 4;

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function applicationsPage(view) {
  return view.subject ? oneApplication(view) : allApplications(view);
}

/** @param {View} view */
function oneApplication(view) {
  const application = view.overview.applications.find(({ name }) => name === view.subject);
  if (!application) {
    return [emptyState("No such application runs here", link("#/applications", "See those that do"))];
  }
  const times = timesTable(view.overview.cluster?.applications.filter(({ name }) => name === application.name) ?? []);
  return [h("h1", {}, application.name), applicationCard(view, application), partsTable(application), ...times];
}

/** @param {View} view */
function allApplications(view) {
  const all = view.overview.applications;
  const search = view.query.get("name") ?? "";
  const heading = listHeading(view, search);
  if (all.length === 0) {
    const advice = ["Make an application with ", code("weir new"), ", or send one with ", code("weir deploy"), "."];
    return [heading, emptyState("Nothing runs here yet", ...advice)];
  }

  const shown = all.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  if (shown.length === 0) {
    return [heading, emptyState("No application has that in its name")];
  }
  if (shown.length > MAX_GRAPHS) {
    return [heading, applicationsTable(view, shown)];
  }
  return [heading, ...shown.map((application) => applicationCard(view, application))];
}

/**
 * @param {View} view
 * @param {string} search What the reader has typed to filter the list.
 */
function listHeading({ overview }, search) {
  const all = overview.applications;
  const whose = overview.team ? ` for the team ${overview.team}` : "";
  const summary = muted(`${all.filter(isRunning).length} of ${all.length} running in ${overview.namespace}${whose}`);
  const heading = h("div", { class: "bar" }, h("h1", {}, "Applications"), summary);
  if (all.length > MAX_GRAPHS) {
    const label = "Filter by name";
    heading.append(
      h("input", {
        class: "push",
        type: "search",
        name: "name",
        value: search,
        placeholder: label,
        "aria-label": label,
      }),
    );
  }
  return heading;
}

/**
 * An application's state and graph.
 * @param {View} view
 * @param {Application} application
 */
function applicationCard(view, application) {
  const { name, team, version, revision, state, problem, guarantee, edges } = application;
  const bar = h(
    "div",
    { class: "bar" },
    h("h2", {}, link(address("applications", name), name)),
    pill(state),
    team ? muted(`team ${team} ·`) : null,
    muted(`version ${version} · revision ${revision} · ${guarantee} · lag ${lagText(view, application)}`),
    h("a", { class: "push", href: address("metrics", "", { application: name }) }, "Metrics"),
    link(address("traces", "", { application: name }), "Traces"),
    link(address("logs", "", { application: name }), "Logs"),
    link(address("dead-letters", "", { application: name }), "Dead letters"),
  );
  const notice = problem ? h("p", { class: "notice" }, problem) : null;
  const rates = edges.map((edge) => rate(view, application, (sample) => totalOn(edge, sample)));
  const notes = new Map(application.parts.map((part) => [`part:${part.name}`, notesOn(view, application, part)]));
  return h("section", { class: "card" }, bar, notice, graph(application, rates, notes));
}

/**
 * The further lines in a part's box: the rates of some subparts, and its time lag.
 * @param {View} view
 * @param {Application} application
 * @param {Part} part
 */
function notesOn(view, application, part) {
  const notes = part.subpartsInBox.map((subpart) => {
    const countIn = (/** @type {Application} */ sample) =>
      sample.parts.find(({ name }) => name === part.name)?.counts[subpart] ?? 0;
    return `${subpart} ${formatRate(rate(view, application, countIn))}`;
  });
  if (part.hasTime) {
    const lag = timeLagsOf(view.overview, application.name).find((candidate) => candidate.part === part.name);
    notes.push(`time lag ${lag ? formatLag(lag.lagMillis) : "–"}`);
  }
  return notes;
}

/**
 * @param {View} view
 * @param {Application[]} applications
 */
function applicationsTable(view, applications) {
  const columns = [
    "Application",
    "State",
    "Version",
    numberColumn("Reads"),
    numberColumn("Lag"),
    numberColumn("Invalid"),
    numberColumn("Failed"),
    wideColumn("Problem"),
  ];
  const rows = applications
    .toSorted(compareForList)
    .map((application) => [
      link(address("applications", application.name), application.name),
      pill(application.state),
      application.version,
      formatRate(rate(view, application, (sample) => sample.total)),
      lagText(view, application),
      failureCount(sumOverParts(application, invalidCommands)),
      failureCount(sumOverParts(application, (part) => part.skipped + part.deadLettered)),
      muted(application.problem),
    ]);
  return table(columns, rows);
}

/**
 * Applications that do not run come first. Otherwise they are ordered by name.
 * @param {Application} a
 * @param {Application} b
 */
function compareForList(a, b) {
  if (isRunning(a) !== isRunning(b)) {
    return isRunning(a) ? 1 : -1;
  }
  return a.name.localeCompare(b.name, "en", { numeric: true });
}

/** @param {Application} application */
function partsTable({ parts }) {
  const columns = [
    "Part",
    "Kind",
    wideColumn("Messages on this instance"),
    numberColumn("Filtered"),
    numberColumn("Skipped"),
    numberColumn("Dead-lettered"),
  ];
  const rows = parts.map((part) => [
    part.name,
    muted(part.kind),
    subpartCounts(part),
    formatNumber(part.filtered),
    failureCount(part.skipped),
    failureCount(part.deadLettered),
  ]);
  return table(columns, rows);
}

/** @param {Part} part */
function subpartCounts(part) {
  const counts = Object.entries(part.counts);
  if (counts.length === 0) {
    return muted("none yet");
  }
  return counts.map(([subpart, count]) => h("span", { class: "count" }, muted(`${subpart} `), formatNumber(count)));
}

/**
 * A number that stands out unless it is zero.
 * @param {number} count
 */
function failureCount(count) {
  return h("span", { class: count > 0 ? "bad" : "quiet" }, formatNumber(count));
}

/**
 * How fast one of an application's totals has grown since the earlier overview, per second.
 * @param {View} view
 * @param {Application} application
 * @param {(sample: Application) => number | undefined} totalOf
 */
function rate({ overview, earlier }, application, totalOf) {
  const earlierSample = earlier.applications.find(({ name }) => name === application.name);
  const elapsedMillis = overview.time - earlier.time;
  if (!earlierSample || elapsedMillis === 0) {
    return 0;
  }
  const earlierTotal = totalOf(earlierSample);
  if (earlierTotal === undefined) {
    return 0;
  }
  // A total falls when the host restarts.
  const growth = Math.max((totalOf(application) ?? 0) - earlierTotal, 0);
  return (growth * 1000) / elapsedMillis;
}

/**
 * The total of the edge with the same ends and kind in a sample of the application, if that has one.
 * @param {Edge} edge
 * @param {Application} sample
 */
function totalOn(edge, sample) {
  const same = sample.edges.find(({ from, to, kind }) => from === edge.from && to === edge.to && kind === edge.kind);
  return same?.total ?? undefined;
}

/**
 * @param {View} view
 * @param {Application} application
 */
function lagText({ overview }, application) {
  const lag = overview.cluster?.applications.find(({ name }) => name === application.name)?.lag;
  return typeof lag === "number" ? formatNumber(lag) : "–";
}

/**
 * @param {Application} application
 * @param {(part: Part) => number} countOf
 */
function sumOverParts(application, countOf) {
  return application.parts.reduce((total, part) => total + countOf(part), 0);
}

/** @param {Application} application */
function isRunning(application) {
  return application.state === "running" || application.state === "throttled";
}
