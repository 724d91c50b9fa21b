// The lists of traces: the recent ones, and those in which a record has a key.

/** @import { KeyMatches, TraceSummary, View } from "./api.js" */
import { ONCE, whenAnswered } from "./answers.js";
import { h } from "./dom.js";
import { tracePage } from "./trace.js";
import {
  code,
  emptyState,
  filterBar,
  muted,
  numberColumn,
  partSelect,
  querySelect,
  table,
  timestamp,
  traceLink,
  wideColumn,
} from "./widgets.js";

const FAILED_OPTIONS = [
  { value: "", text: "All traces" },
  { value: "yes", text: "With a failure" },
];

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function tracesPage(view) {
  if (view.subject) {
    return tracePage(view);
  }
  const key = view.query.get("key");
  if (key !== null) {
    // A search by key decodes a day's events.
    const path = `traces-by-key?${new URLSearchParams({ key })}`;
    const matches = whenAnswered({ path, waiting: "Searching the traces topic", lastsMillis: ONCE }, tracesWithKey);
    return [h("h1", {}, "Traces with the key ", h("bdi", {}, key)), ...matches];
  }
  const heading = filterBar(view, "Recent traces", ...partSelect(view), querySelect(view, "failed", FAILED_OPTIONS));
  return [
    heading,
    ...whenAnswered({ path: `traces?${view.query}`, waiting: "Reading the traces topic" }, recentTraces),
  ];
}

/** @param {TraceSummary[]} summaries */
function recentTraces(summaries) {
  if (summaries.length === 0) {
    const advice = [
      "By default a message is traced when its ",
      code("_corr"),
      " is a UUID that the sampler keeps. With ",
      code("traceContext: [w3c, corr, new]"),
      " any message can be.",
    ];
    return [emptyState("No recent trace fits", ...advice)];
  }
  return [summaryTable(summaries)];
}

/** @param {KeyMatches} matches */
function tracesWithKey({ traces, hasMore, advice }) {
  if (traces.length === 0) {
    const pieces = advice.split("`").map((piece, index) => (index % 2 === 1 ? code(piece) : piece));
    return [emptyState("No event with this key was found in the last day", ...pieces)];
  }
  const note = hasMore
    ? muted(`The latest ${traces.length}. Earlier ones are left out; see `, code("weir trace --key --limit"))
    : muted("In the last day");
  return [note, summaryTable(traces)];
}

/** @param {TraceSummary[]} summaries */
function summaryTable(summaries) {
  const columns = [
    "Time",
    "Trace",
    "Applications",
    { heading: "Starts at", class: "text" },
    wideColumn("Ends at"),
    numberColumn("Events"),
    numberColumn("Lasts"),
  ];
  return table(
    columns,
    summaries.map(summaryRow),
    summaries.map(({ id }) => id),
  );
}

/** @param {TraceSummary} summary */
function summaryRow({ id, began, ended, applications, first, last, failure, events }) {
  const failurePill = failure ? h("span", { class: "pill bad" }, failure) : null;
  return [
    timestamp(began),
    traceLink(id, began),
    applications.join(", "),
    first,
    failure === last ? failurePill : [last, " ", failurePill],
    events,
    `${ended - began} ms`,
  ];
}
