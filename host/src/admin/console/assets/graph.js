// Draws an application as SVG: a box for each topic and part, and an arrow with its rate for each edge.

/** @import { Application, Edge, Part } from "./api.js" */
/** @import { Box } from "./layout.js" */
import { h } from "./dom.js";
import { failuresAddress, invalidCommands } from "./failures.js";
import { formatCount, formatNumber, formatRate } from "./format.js";
import { BOX_HEIGHT, COLUMN_GAP, layOut, MARGIN, MAX_NAME_LENGTH, NOTE_HEIGHT, ROW_GAP, tallest } from "./layout.js";
import { address } from "./route.js";

/** @typedef {{ x: number, y: number }} Point */
/**
 * The way that an edge takes: its SVG path commands after the start, and the middle of its label's baseline.
 * @typedef {{ commands: string, label: Point }} Curve
 */

const EDGE_NOUNS = { messages: "message", lookups: "lookup", late: "late message" };

const ARROW_LENGTH = 6;
const ARROW_HALF_WIDTH = 4;
/** How far a detour swings out from its boxes, and how far on it becomes straight. */
const DETOUR_BEND = 30;
const DETOUR_LEAD = 50;
/** Where a label lies, relative to its line. */
const LABEL_ABOVE_LINE = -7;
const LABEL_BELOW_SLOPE = 16;
const LABEL_ON_DETOUR = 4;
const LABEL_AFTER_START = 18;
const LABEL_BEFORE_END = 12;

/** Where a box's text lies, from its edges. */
const TEXT_LEFT = 12;
const TEXT_RIGHT = 8;
const FIRST_LINE = 18;
const SECOND_LINE = 35;
const PART_CORNER_RADIUS = 8;
const TOPIC_CORNER_RADIUS = 3;
/** A shortened name keeps this many characters of its end, where similar names tend to differ. */
const KEPT_ENDING = 8;

/**
 * @param {Application} application
 * @param {number[]} rates The messages per second on each of its edges.
 * @param {Map<string, string[]>} notes The further lines of some boxes, by their ids.
 */
export function graph(application, rates, notes) {
  const boxes = layOut(application.edges, notes);
  const laneOffset = tallest(boxes) + ROW_GAP / 2 - BOX_HEIGHT / 2;
  const arrows = [];
  const labels = [];
  for (const [index, edge] of application.edges.entries()) {
    const from = boxes.find((box) => box.id === edge.from);
    const to = boxes.find((box) => box.id === edge.to);
    if (from && to) {
      const { arrow, label } = drawEdge(edge, from, to, rates[index] ?? 0, laneOffset);
      arrows.push(arrow);
      labels.push(label);
    }
  }
  const nodes = boxes.map((box) => drawBox(box, application, notes.get(box.id) ?? []));

  const width = Math.max(...boxes.map((box) => box.x + box.width)) + MARGIN;
  const height = Math.max(...boxes.map((box) => box.y)) + tallest(boxes) + MARGIN;
  const attributes = { class: "graph", width, height, role: "group", "aria-label": `The graph of ${application.name}` };
  // The labels come last, so that they lie over every arrow.
  return h("div", { class: "scroller" }, h("svg", attributes, arrows, nodes, labels));
}

/**
 * @param {Edge} edge
 * @param {Box} from
 * @param {Box} to
 * @param {number} rate
 * @param {number} laneOffset How far below the ends of a row's edges a detour runs.
 */
function drawEdge({ kind, total }, from, to, rate, laneOffset) {
  const start = { x: from.x + from.width, y: from.y + BOX_HEIGHT / 2 };
  const end = { x: to.x - ARROW_LENGTH, y: to.y + BOX_HEIGHT / 2 };
  const curve = to.column === from.column + 1 ? directCurve(start, end) : detourCurve(start, end, laneOffset);

  const classes = rate > 0 ? `edge ${kind} flowing` : `edge ${kind}`;
  const line = h("path", { class: classes, d: `M${start.x},${start.y} ${curve.commands}` });
  const headSides = `l${ARROW_LENGTH},${ARROW_HALF_WIDTH} l${-ARROW_LENGTH},${ARROW_HALF_WIDTH}z`;
  const head = h("path", { class: "arrow", d: `M${end.x},${end.y - ARROW_HALF_WIDTH} ${headSides}` });

  const tooltip = total === null ? null : h("title", {}, `${formatCount(total, EDGE_NOUNS[kind])} in all`);
  const text = total === null ? EDGE_NOUNS[kind] : formatRate(rate);
  const label = h("text", { class: `rate ${kind}`, ...curve.label, "text-anchor": "middle" }, text, tooltip);
  return { arrow: h("g", {}, line, head), label };
}

/**
 * The curve to a box in the next column.
 * @param {Point} start
 * @param {Point} end
 * @returns {Curve}
 */
function directCurve(start, end) {
  const commands = `C${start.x + COLUMN_GAP / 2},${start.y} ${end.x - COLUMN_GAP / 2},${end.y} ${end.x},${end.y}`;
  if (start.y === end.y) {
    return { commands, label: { x: (start.x + end.x) / 2, y: start.y + LABEL_ABOVE_LINE } };
  }
  // A slope's label lies under its lower end, since slopes cross in the middle.
  if (end.y > start.y) {
    return { commands, label: { x: end.x - LABEL_BEFORE_END, y: end.y + LABEL_BELOW_SLOPE } };
  }
  return { commands, label: { x: start.x + LABEL_AFTER_START, y: start.y + LABEL_BELOW_SLOPE } };
}

/**
 * The curve to a box in any other column. It runs between the rows, where no box is.
 * @param {Point} start
 * @param {Point} end
 * @param {number} laneOffset
 * @returns {Curve}
 */
function detourCurve(start, end, laneOffset) {
  const lane = Math.max(start.y, end.y) + laneOffset;
  const lead = end.x > start.x ? DETOUR_LEAD : 0;
  const intoLane = `C${start.x + DETOUR_BEND},${start.y} ${start.x + DETOUR_BEND},${lane} ${start.x + lead},${lane}`;
  const alongLane = `H${end.x - lead}`;
  const outOfLane = `C${end.x - DETOUR_BEND},${lane} ${end.x - DETOUR_BEND},${end.y} ${end.x},${end.y}`;
  return {
    commands: `${intoLane} ${alongLane} ${outOfLane}`,
    label: { x: (start.x + end.x) / 2, y: lane + LABEL_ON_DETOUR },
  };
}

/**
 * @param {Box} box
 * @param {Application} application
 * @param {string[]} notes
 */
function drawBox(box, application, notes) {
  const part = application.parts.find(({ name }) => box.id === `part:${name}`);
  if (part) {
    return drawPart(box, part, application, notes);
  }
  const topic = application.topics.find(({ name }) => name === box.name);
  const kind = topic?.format ? `${topic.format} topic` : "topic";
  const tooltip = h("title", {}, topic?.keyFormat ? `${box.name}, with keys in ${topic.keyFormat}` : box.name);
  return h("g", { class: "node topic", "data-key": box.id }, tooltip, boxContent(box, kind, TOPIC_CORNER_RADIUS));
}

/**
 * A part links to its traces, or to its failures if it has had any.
 * @param {Box} box
 * @param {Part} part
 * @param {Application} application
 * @param {string[]} notes
 */
function drawPart(box, part, application, notes) {
  const attributes = { class: "node part", "data-key": box.id, "aria-label": `${part.kind} ${box.name}` };
  const noteLines = notes.map((note, index) =>
    h("text", { x: box.x + TEXT_LEFT, y: box.y + SECOND_LINE + NOTE_HEIGHT * (index + 1), class: "note" }, note),
  );
  const content = [boxContent(box, part.kind, PART_CORNER_RADIUS), noteLines].flat();
  const title = part.title ? `${box.name} (${part.title})` : box.name;
  const failures = part.skipped + part.deadLettered + invalidCommands(part);
  if (failures === 0) {
    const href = address("traces", "", { application: application.name, part: part.name });
    return h("svg:a", { ...attributes, href }, h("title", {}, title), content);
  }

  const href = failuresAddress(application.name, part);
  const tooltip = h("title", {}, `${title}: ${formatNumber(failures)} failed or invalid`);
  const badge = h(
    "text",
    { x: box.x + box.width - TEXT_RIGHT, y: box.y + FIRST_LINE, class: "failed", "text-anchor": "end" },
    `✕${failures.toLocaleString("en", { notation: "compact" })}`,
  );
  return h("svg:a", { ...attributes, href }, tooltip, content, badge);
}

/**
 * @param {Box} box
 * @param {string} kind
 * @param {number} cornerRadius
 */
function boxContent({ name, x, y, width, height }, kind, cornerRadius) {
  return [
    h("rect", { x, y, width, height, rx: cornerRadius }),
    h("text", { x: x + TEXT_LEFT, y: y + FIRST_LINE, class: "kind" }, kind),
    h("text", { x: x + TEXT_LEFT, y: y + SECOND_LINE }, shorten(name)),
  ];
}

/** @param {string} name */
function shorten(name) {
  if (name.length <= MAX_NAME_LENGTH) {
    return name;
  }
  return `${name.slice(0, MAX_NAME_LENGTH - KEPT_ENDING - 1)}…${name.slice(-KEPT_ENDING)}`;
}
