// The page of recent traces, and the page with the timeline of one.

/** @import { Moment, Trace, TraceSummary, View } from "./api.js" */
import { fetchJson } from "./client.js";
import { h } from "./dom.js";
import { formatCount, formatDuration, indentJson } from "./format.js";
import { logTable } from "./logs.js";
import { address } from "./route.js";
import {
  code,
  emptyState,
  filterBar,
  link,
  muted,
  numberColumn,
  querySelect,
  table,
  timestamp,
  traceLink,
  wideColumn,
} from "./widgets.js";

/** The size of the line on which a dot shows when an event happened, in pixels. */
const RULER_WIDTH = 220;
const DOT_RADIUS = 5;

const FAILED_OPTIONS = [
  { value: "", text: "All traces" },
  { value: "yes", text: "With a failure" },
];

/**
 * @param {View} view
 * @returns {Promise<Element[]>}
 */
export function tracesPage(view) {
  return view.subject ? oneTrace(view) : recentTraces(view);
}

/** @param {View} view */
async function recentTraces(view) {
  /** @type {TraceSummary[]} */
  const summaries = await fetchJson(`traces?${view.query}`);
  const heading = filterBar(view, "Recent traces", querySelect(view, "failed", FAILED_OPTIONS));
  if (summaries.length === 0) {
    const advice = ["A message is traced when its ", code("_corr"), " is a UUID that the sampler keeps."];
    return [heading, emptyState("No recent trace fits", ...advice)];
  }
  const columns = [
    "Time",
    "Trace",
    "Applications",
    wideColumn("Starts at"),
    numberColumn("Events"),
    numberColumn("Lasts"),
  ];
  return [heading, table(columns, summaries.map(summaryRow))];
}

/** @param {TraceSummary} summary */
function summaryRow(summary) {
  const failure = summary.failure ? [" ", h("span", { class: "pill bad" }, summary.failure)] : [];
  return [
    timestamp(summary.began),
    traceLink(summary.id, summary.began),
    summary.applications.join(", "),
    [summary.first, ...failure],
    summary.events,
    `${summary.ended - summary.began} ms`,
  ];
}

/** @param {View} view */
async function oneTrace({ subject, query }) {
  /** @type {Trace} */
  const trace = await fetchJson(`traces/${encodeURIComponent(subject)}?${query}`);
  const title = h("h1", {}, "Trace ", subject);
  if (trace.count === 0) {
    const notFound = emptyState(
      "No event of this trace was found in the last day",
      "It may not be sampled, or not committed yet. For older ones, use ",
      code("weir trace --since"),
      ".",
    );
    return [title, notFound];
  }

  const logs =
    trace.logs.length > 0
      ? logTable(trace.logs)
      : emptyState("None on this instance", "What a guest logs about a message of this trace shows here.");
  const heading = h("div", { class: "bar" }, title, traceDescription(trace));
  return [heading, timeline(trace.moments), h("h2", {}, "Its log lines"), logs];
}

/** @param {Trace} trace */
function traceDescription({ began, lasts, count, moments }) {
  const pieces = [`${formatCount(count, "event")} in ${formatDuration(lasts)}, from `, timestamp(began)];
  const username = moments.find(({ event }) => event.username)?.event.username;
  if (username) {
    pieces.push(`, for ${username}`);
  }
  if (count > moments.length) {
    pieces.push(`; the first ${moments.length} are shown, and weir trace prints all`);
  }
  return muted(...pieces);
}

/** @param {Moment[]} moments */
function timeline(moments) {
  const shownMillis = moments.at(-1)?.after ?? 0;
  const rows = moments.map((moment) => momentRow(moment, shownMillis));
  return table([numberColumn("After"), "Timeline", "Application", wideColumn("Event")], rows);
}

/**
 * @param {Moment} moment
 * @param {number} shownMillis The time that the ruler's whole width stands for.
 */
function momentRow({ after, event }, shownMillis) {
  const dotX = shownMillis > 0 ? (after / shownMillis) * RULER_WIDTH : 0;
  const ruler = h(
    "svg",
    {
      class: event.isFailure ? "ruler bad" : "ruler",
      width: RULER_WIDTH,
      height: 2 * DOT_RADIUS,
      "aria-hidden": "true",
    },
    h("line", { x2: RULER_WIDTH, y1: DOT_RADIUS, y2: DOT_RADIUS }),
    h("circle", { cx: dotX, cy: DOT_RADIUS, r: DOT_RADIUS }),
  );

  const description = [h("span", { class: event.isFailure ? "bad" : undefined }, event.name)];
  if (event.payload) {
    const payload = h("pre", {}, indentJson(event.payload));
    description.push(h("details", { open: event.isFailure }, h("summary", {}, "Payload"), payload));
  }

  return [
    h("span", { class: "mono" }, `+${formatDuration(after)}`),
    ruler,
    [link(address("applications", event.application), event.application), muted(` ${event.version}`)],
    description,
  ];
}
