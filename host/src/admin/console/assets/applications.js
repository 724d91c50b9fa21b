// The page of the applications that run on this instance, and the page of one of them.

/** @import { Application, Edge, Part, View } from "./api.js" */
import { clusterApplicationsTable } from "./cluster.js";
import { commandsTable } from "./commands.js";
import { h } from "./dom.js";
import { deadLettersAddress, failedTracesAddress, invalidCommands } from "./failures.js";
import { formatLag, formatNumber, formatRate } from "./format.js";
import { graph } from "./graph.js";
import { historySection } from "./history.js";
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
  return [
    h("div", { class: "bar" }, h("h1", {}, application.name), muted(application.description)),
    applicationCard(view, application),
    partsTable(application),
    ...times,
    ...(view.overview.followsDeployments ? historySection(application) : []),
    h("h2", {}, "Commands"),
    commandsTable(application, commandsFor(view, application)),
  ];
}

/**
 * @param {View} view
 * @param {Application} application
 * @returns {[string, string[]][]}
 */
function commandsFor({ overview }, { name, parts }) {
  const state = parts.some(({ hasState, kind }) => hasState && kind !== "table") ? ["--state", "clear"] : [];
  /** @type {[string, string[]][]} */
  const ofDeployments = [
    ["Try the version in this folder", ["diff", "."]],
    ["Go back one version", ["rollback", name]],
    ["Stop it for good", ["delete", name]],
  ];
  return [
    ["Stop reading", ["pause", name]],
    ["Go on reading", ["resume", name]],
    ["Read all again, once paused", ["reset", name, "--to", "earliest", ...state]],
    ["See why records failed", ["dead-letters", name]],
    ...(overview.followsDeployments ? ofDeployments : []),
  ];
}

/** @param {View} view */
function allApplications(view) {
  const search = view.query.get("name") ?? "";
  const fits = (/** @type {{ name: string }} */ { name }) => name.toLowerCase().includes(search.toLowerCase());
  const elsewhere = runningElsewhere(view).filter(fits);
  const others = [h("h2", {}, "Not on this instance"), clusterApplicationsTable(elsewhere)];
  return [listHeading(view, search), ...localApplications(view, fits), ...(elsewhere.length > 0 ? others : [])];
}

/**
 * The cluster's applications that this instance does not have.
 * @param {View} view
 */
function runningElsewhere({ overview }) {
  const local = new Set(overview.applications.map(({ name }) => name));
  return overview.cluster?.applications.filter(({ name }) => !local.has(name)) ?? [];
}

/**
 * @param {View} view
 * @param {(application: Application) => boolean} fits
 */
function localApplications(view, fits) {
  const all = view.overview.applications;
  if (all.length === 0) {
    const advice = ["Make an application with ", code("weir new"), ", or send one with ", code("weir deploy"), "."];
    return [emptyState("Nothing runs here yet", ...advice)];
  }

  const shown = all.filter(fits);
  if (shown.length === 0) {
    return [emptyState("No application has that in its name")];
  }
  if (shown.length > MAX_GRAPHS) {
    return [applicationsTable(view, shown)];
  }
  return shown.map((application) => applicationCard(view, application));
}

/**
 * @param {View} view
 * @param {string} search What the reader has typed to filter the list.
 */
function listHeading(view, search) {
  const { overview } = view;
  const all = [...overview.applications, ...runningElsewhere(view)];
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
  const { name, title, team, version, revision, state, problem, guarantee, edges } = application;
  const bar = h(
    "div",
    { class: "bar" },
    h("h2", {}, link(address("applications", name), name)),
    title && h("span", { class: "title" }, title),
    pill(state),
    team ? muted(`team ${team} ·`) : null,
    muted(`version ${version} · revision ${revision} · ${guarantee} · lag ${lagText(view, application)}`),
    h("a", { class: "push", href: address("metrics", "", { application: name }) }, "Metrics"),
    link(address("traces", "", { application: name }), "Traces"),
    link(address("logs", "", { application: name }), "Logs"),
    link(deadLettersAddress(name), "Dead letters"),
  );
  const notice = problem ? h("p", { class: state === "paused" ? "notice warn" : "notice" }, problem) : null;
  const rates = edges.map((edge) => rate(view, application, (sample) => totalOn(edge, sample)));
  const notes = new Map(application.parts.map((part) => [`part:${part.name}`, notesOn(view, application, part)]));
  return h("section", { class: "card", "data-key": name }, bar, notice, graph(application, rates, notes));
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
  const rows = applications.toSorted(compareForList).map((application) => [
    [link(address("applications", application.name), application.name), muted(" ", application.title)],
    pill(application.state),
    application.version,
    formatRate(rate(view, application, (sample) => sample.total)),
    lagText(view, application),
    failureCount(sumOverParts(application, invalidCommands), failedTracesAddress(application.name)),
    failureCount(
      sumOverParts(application, (part) => part.skipped + part.deadLettered),
      address("applications", application.name),
    ),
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
function partsTable({ name: application, parts }) {
  const columns = [
    "Part",
    "Kind",
    wideColumn("Messages on this instance"),
    numberColumn("Filtered"),
    numberColumn("Skipped"),
    numberColumn("Dead-lettered"),
  ];
  const rows = parts.map((part) => [
    [part.name, muted(" ", part.title)],
    [muted(part.kind, " "), part.hasState && link(address("state", "", { application, part: part.name }), "state")],
    subpartCounts(part),
    formatNumber(part.filtered),
    failureCount(part.skipped, failedTracesAddress(application, part.name)),
    failureCount(part.deadLettered, deadLettersAddress(application, part.name)),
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
 * @param {string} href Where the failures are shown.
 */
function failureCount(count, href) {
  return count > 0 ? h("a", { class: "bad", href }, formatNumber(count)) : muted(0);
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

/** @param {{ state: string }} application */
function isRunning(application) {
  return application.state === "running" || application.state === "throttled";
}
