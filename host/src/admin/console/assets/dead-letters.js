// The page of dead letters: how many each application has made, or one application's open and latest ones.

/** @import { Application, CauseGroup, Causes, DeadLetter, View } from "./api.js" */
import { whenAnswered } from "./answers.js";
import { pathOf } from "./client.js";
import { command } from "./commands.js";
import { h } from "./dom.js";
import { deadLettersAddress } from "./failures.js";
import { formatNumber } from "./format.js";
import {
  emptyState,
  filterBar,
  link,
  muted,
  numberColumn,
  partSelect,
  table,
  timestamp,
  traceLink,
  wideColumn,
} from "./widgets.js";

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function deadLettersPage(view) {
  const heading = filterBar(view, "Dead letters", ...partSelect(view));
  const name = view.query.get("application");
  if (!name) {
    return [heading, totalsTable(view)];
  }
  const application = view.overview.applications.find((candidate) => candidate.name === name);
  if (!application) {
    return [heading, emptyState("No such application runs here")];
  }

  const part = view.query.get("part") ?? "";
  const about = (/** @type {string} */ route) => ({
    path: pathOf(route, name, { part }),
    waiting: "Reading the dead letters",
  });
  const drawLatest = (/** @type {DeadLetter[]} */ letters) => {
    if (letters.length === 0) {
      const explanation = "A record that fails lands here with its cause, and its neighbours go on.";
      return [emptyState(`${part || name} has no dead letters`, explanation)];
    }
    const columns = ["Time", "Part", wideColumn("Cause"), "Trace"];
    return [
      h(
        "section",
        { "aria-label": "Open", "data-key": "open" },
        h("h2", {}, "Open, by cause"),
        whenAnswered(about("dead-letter-causes"), (causes) => openCauses(application, causes)),
      ),
      h(
        "section",
        { "aria-label": "Latest", "data-key": "latest" },
        h("h2", {}, "Latest, open or not"),
        table(
          columns,
          letters.map(deadLetterRow),
          letters.map(({ id }) => id),
        ),
      ),
    ];
  };
  return [heading, ...whenAnswered(about("dead-letters"), drawLatest)];
}

/**
 * Lists the applications, those with the most dead letters first.
 * @param {View} view
 */
function totalsTable({ overview }) {
  if (overview.applications.length === 0) {
    return emptyState("Nothing runs here yet");
  }
  const totals = overview.applications.map(({ name, parts }) => ({
    name,
    count: parts.reduce((sum, part) => sum + part.deadLettered, 0),
  }));
  totals.sort((a, b) => b.count - a.count);
  const rows = totals.map(({ name, count }) => [link(deadLettersAddress(name), name), formatNumber(count)]);
  return table([wideColumn("Application"), numberColumn("Made here since the start")], rows);
}

/**
 * @param {Application} application
 * @param {Causes} causes
 */
function openCauses(application, { groups, hasMore }) {
  const all = command(application, ["dead-letters", application.name]);
  const limit = hasMore ? [h("p", { class: "quiet" }, "Only the latest are counted here. This counts all: ", all)] : [];
  if (groups.length === 0) {
    return [...limit, emptyState("None is open", "They have been replayed or dropped.")];
  }
  const columns = [numberColumn("Count"), "Part", wideColumn("Cause"), "First", "Last"];
  const rows = groups.map((group) => causeRow(application, group));
  return [
    ...limit,
    table(
      columns,
      rows,
      groups.map(({ part, cause }) => `${part} ${cause}`),
    ),
  ];
}

/**
 * It has no example, which would turn into another as more arrive. A command prints them.
 * @param {Application} application
 * @param {CauseGroup} group
 */
function causeRow(application, { part, cause, filterText, count, first, last }) {
  const filter = [application.name, `--part=${part}`, ...(filterText ? [`--error=${filterText}`] : [])];
  const commands = [
    ["dead-letters", ...filter, "--show"],
    ["replay", ...filter, "--dry-run"],
    ["replay", ...filter],
    ["dead-letters", ...filter, "--drop"],
  ].map((words) => h("p", {}, command(application, words)));
  const actions = h("details", {}, h("summary", {}, "Show, replay or drop"), commands);
  return [
    formatNumber(count),
    part,
    [h("span", { class: "mono bad" }, cause), actions],
    timestamp(first),
    timestamp(last),
  ];
}

/** @param {DeadLetter} deadLetter */
function deadLetterRow({ time, part, side, isDue, version, error, origin, traceId, value, isWhole, undecoded }) {
  const reason = undecoded && h("p", { class: "quiet" }, undecoded);
  const content = h("pre", {}, value ?? (isWhole ? "It is a tombstone." : "The value was too large to keep."));
  const summary = isDue ? `when its time came, from ${origin}` : origin;
  const record = h("details", {}, h("summary", {}, summary), reason, content);
  return [
    timestamp(time),
    [side ? `${part}.${side}` : part, muted(` ${version}`)],
    [h("span", { class: "mono bad" }, error), record],
    traceLink(traceId, time),
  ];
}
