// The page of dead letters: how many each application has made, or the latest of one application.

/** @import { DeadLetter, View } from "./api.js" */
import { fetchJson } from "./client.js";
import { h } from "./dom.js";
import { address } from "./route.js";
import {
  code,
  emptyState,
  filterBar,
  link,
  muted,
  numberColumn,
  table,
  timestamp,
  traceLink,
  wideColumn,
} from "./widgets.js";

/**
 * @param {View} view
 * @returns {Promise<Element[]>}
 */
export async function deadLettersPage(view) {
  const heading = filterBar(view, "Dead letters");
  const application = view.query.get("application");
  if (!application) {
    return [heading, totalsTable(view)];
  }

  /** @type {DeadLetter[]} */
  const deadLetters = await fetchJson(`dead-letters/${encodeURIComponent(application)}`);
  if (deadLetters.length === 0) {
    const explanation = "A record that fails lands here with its cause, and its neighbours go on.";
    return [heading, emptyState(`${application} has no dead letters`, explanation)];
  }
  const advice = h(
    "p",
    { class: "quiet" },
    "Once the part is mended, ",
    code(`weir replay ${application}`),
    " sends them back. They stay listed.",
  );
  return [heading, advice, table(["Time", "Part", wideColumn("Cause"), "Trace"], deadLetters.map(deadLetterRow))];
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
  const rows = totals.map(({ name, count }) => [link(address("dead-letters", "", { application: name }), name), count]);
  return table([wideColumn("Application"), numberColumn("Made here since the start")], rows);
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
