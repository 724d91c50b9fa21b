// The page of one trace: its events as a tree on a timeline, and its log lines.

/** @import { Moment, Trace, View } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { FROM_KAFKA, ONCE, whenAnswered } from "./answers.js";
import { pathOf } from "./client.js";
import { h } from "./dom.js";
import { formatCount, formatDuration, indentJson } from "./format.js";
import { logTable } from "./logs.js";
import { address } from "./route.js";
import { code, emptyState, link, muted, numberColumn, table, timestamp, traceLink, wideColumn } from "./widgets.js";

/** The size of the line on which a dot shows when an event happened, in pixels. */
const RULER_WIDTH = 220;
const DOT_RADIUS = 5;
/** The distance between the tree's columns, and from a row's top to its knot, in pixels. */
const COLUMN_WIDTH = 18;
const KNOT_Y = 19;
const KNOT_RADIUS = 3.5;
/** A linked message may have waited in a join or a window, so its trace is searched for from this much earlier. */
const LINK_REACH_MILLIS = 24 * 3600 * 1000;
/** A trace with no event for this long is not read again. */
const SETTLING_MILLIS = 60_000;
/** How much of a guest's digest is shown. */
const SHORT_DIGEST_LENGTH = "sha256:".length + 12;

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function tracePage(view) {
  // The search reads from the trace's start to the topic's end, so it grows with time. It ends once the trace rests.
  const lastsMillis = (/** @type {Trace} */ { count, began, lasts }) =>
    count > 0 && view.overview.time > began + lasts + SETTLING_MILLIS ? ONCE() : FROM_KAFKA();
  const path = pathOf("traces", view.subject, view.query);
  return whenAnswered({ path, waiting: "Searching the traces topic", lastsMillis }, (trace) => drawTrace(view, trace));
}

/**
 * @param {View} view
 * @param {Trace} trace
 */
function drawTrace({ subject, query }, trace) {
  const title = h("h1", {}, "Trace ", h("bdi", {}, trace.count > 0 ? trace.id : subject));
  if (trace.count === 0) {
    const notFound = emptyState(
      "No event of this trace was found in the last day",
      trace.hint && `${trace.hint} `,
      "It may not be sampled, or not committed yet. For older ones, use ",
      code("weir trace --since"),
      ". You can also ",
      link(address("traces", "", { key: subject }), "search for it as a record's key"),
      ".",
    );
    return [title, notFound];
  }

  const logs =
    trace.logs.length > 0
      ? logTable(trace.logs)
      : emptyState("None on this instance", "What a guest logs about a message of this trace shows here.");
  const heading = h("div", { class: "bar" }, title, traceDescription(trace));
  return [heading, timeline(trace, query.get("span")), h("h2", {}, "Its log lines"), logs];
}

/** @param {Trace} trace */
function traceDescription({ began, lasts, count, shown, moments }) {
  const pieces = [`${formatCount(count, "event")} in ${formatDuration(lasts)}, from `, timestamp(began)];
  const username = moments.find(({ event }) => event.username)?.event.username;
  if (username) {
    pieces.push(`, for ${username}`);
  }
  if (count > shown) {
    pieces.push(`; the first ${shown} are shown, and weir trace prints all`);
  }
  return muted(...pieces);
}

/**
 * @param {Trace} trace
 * @param {string | null} markedSpan The span that the reader has followed a link to.
 */
function timeline({ began, moments }, markedSpan) {
  const shownMillis = Math.max(...moments.map(({ after }) => after));
  const isTree = moments.some(({ spanId }) => spanId);
  const rows = moments.map((moment) => {
    const { after, event, spanId } = moment;
    const description = describe(moment, began, spanId !== null && spanId === markedSpan);
    return [
      h("span", { class: "mono" }, `+${formatDuration(after)}`),
      ruler(moment, shownMillis),
      [link(address("applications", event.application), event.application), muted(` ${event.version}`)],
      isTree ? inTree(moment, description) : description,
    ];
  });
  const rulerColumn = { heading: "Timeline", class: "optional" };
  const keys = moments.map(({ spanId, event }) => `${spanId} ${event.application} ${event.name}`);
  return table([numberColumn("After"), rulerColumn, "Application", wideColumn("Event")], rows, keys);
}

/**
 * @param {Moment} moment
 * @param {number} shownMillis The time that the ruler's whole width stands for.
 */
function ruler({ after, event }, shownMillis) {
  const dotX = shownMillis > 0 ? (after / shownMillis) * RULER_WIDTH : 0;
  return h(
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
}

/**
 * An event's name, and below it what else there is to say.
 * @param {Moment} moment
 * @param {number} began
 * @param {boolean} isMarked
 */
function describe({ event, details, spanId, outsideParent, copies, level, openForks }, began, isMarked) {
  const name = isMarked ? h("mark", {}, event.name) : event.name;
  const title = spanId ? `Span ${spanId}` : undefined;
  const links = event.links.map((target) => traceLink(target.traceId, began - LINK_REACH_MILLIS, target.spanId));
  const facts = [
    fact("reason", details.reason),
    fact("from", details.source),
    fact("key", details.key),
    fact("correlation", details.correlation),
    fact("guest", details.component?.slice(0, SHORT_DIGEST_LENGTH)),
    fact("below outside span", outsideParent),
    fact("delivered", copies > 1 ? `${copies} times` : null),
    fact("level", level > openForks.length ? level : null),
    fact("links to", links.length > 0 ? links.flatMap((target) => [" ", target]).slice(1) : null),
  ].filter((element) => element !== null);

  const description = [h("span", { class: event.isFailure ? "event bad" : "event", title }, name)];
  if (facts.length > 0) {
    description.push(h("div", { class: "facts" }, facts));
  }
  if (event.payload) {
    const payload = h("pre", {}, indentJson(event.payload));
    description.push(h("details", { open: event.isFailure }, h("summary", {}, "Payload"), payload));
  }
  return description;
}

/**
 * @param {string} name
 * @param {Child | Child[]} value
 */
function fact(name, value) {
  return value === null || value === undefined ? null : h("span", {}, muted(`${name} `), h("bdi", {}, value));
}

/**
 * Puts a row's piece of the tree to the left of its description. An only child is straight below its parent.
 * @param {Moment} moment
 * @param {Element[]} description
 */
function inTree({ placement, level, openForks, hasChildren }, description) {
  const columnX = (/** @type {number} */ column) => (column + 0.5) * COLUMN_WIDTH;
  const x = columnX(openForks.length);
  const lines = openForks.flatMap((isOpen, column) => (isOpen ? [vertical(columnX(column), 0, "100%")] : []));
  const isBranch = placement === "branch" || placement === "lastBranch";
  // A row that is too deep to be indented says its level in words.
  if (isBranch && level === openForks.length) {
    lines.push(h("path", { d: `M${x - COLUMN_WIDTH} 0V${KNOT_Y}H${x}` }));
  } else if (placement === "next") {
    lines.push(vertical(x, 0, KNOT_Y));
  }
  if (hasChildren) {
    lines.push(vertical(x, KNOT_Y, "100%"));
  }

  const size = { width: x + COLUMN_WIDTH, "aria-hidden": "true" };
  const drawing = h("svg", { class: "branches", ...size }, lines, h("circle", { cx: x, cy: KNOT_Y, r: KNOT_RADIUS }));
  // The content security policy allows no inline style, so an empty picture makes the room.
  const room = h("svg", { height: 1, ...size });
  return [drawing, h("div", { class: "twig", "data-level": level }, room, h("div", {}, description))];
}

/**
 * @param {number} x
 * @param {number} top
 * @param {number | string} bottom
 */
function vertical(x, top, bottom) {
  return h("line", { x1: x, x2: x, y1: top, y2: bottom });
}
