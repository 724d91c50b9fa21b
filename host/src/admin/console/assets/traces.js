// The lists of traces: the recent ones, and those in which a record has a key.

/** @import { KeyMatches, TraceSummary, View } from "./api.js" */
import { fetchJson } from "./client.js";
import { h } from "./dom.js";
import { tracePage } from "./trace.js";
import {
  code,
  emptyState,
  filterBar,
  muted,
  numberColumn,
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
 * @returns {Promise<Element[]>}
 */
export function tracesPage(view) {
  if (view.subject) {
    return tracePage(view);
  }
  const key = view.query.get("key");
  return key === null ? recentTraces(view) : tracesWithKey(key);
}

/** @param {View} view */
async function recentTraces(view) {
  /** @type {TraceSummary[]} */
  const summaries = await fetchJson(`traces?${view.query}`);
  const heading = filterBar(view, "Recent traces", querySelect(view, "failed", FAILED_OPTIONS));
  if (summaries.length === 0) {
    const advice = [
      "By default a message is traced when its ",
      code("_corr"),
      " is a UUID that the sampler keeps. With ",
      code("traceContext: [w3c, corr, new]"),
      " any message can be.",
    ];
    return [heading, emptyState("No recent trace fits", ...advice)];
  }
  return [heading, summaryTable(summaries)];
}

/** @param {string} key */
async function tracesWithKey(key) {
  /** @type {KeyMatches} */
  const { traces, hasMore, advice } = await fetchJson(`traces-by-key?${new URLSearchParams({ key })}`);
  const title = h("h1", {}, "Traces with the key ", h("bdi", {}, key));
  if (traces.length === 0) {
    const pieces = advice.split("`").map((piece, index) => (index % 2 === 1 ? code(piece) : piece));
    return [title, emptyState("No event with this key was found in the last day", ...pieces)];
  }
  const note = hasMore
    ? muted(`The latest ${traces.length}. Earlier ones are left out; see `, code("weir trace --key --limit"))
    : muted("In the last day");
  return [h("div", { class: "bar" }, title, note), summaryTable(traces)];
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
  return table(columns, summaries.map(summaryRow));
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
