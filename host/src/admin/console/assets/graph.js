// Draws an application from left to right.

/** @import { Application, Edge, Part } from "./api.js" */
import { address, h, number, perSecond } from "./dom.js";

const [HEIGHT, ROW, GAP, MARGIN, LETTER, LONGEST] = [46, 64, 68, 20, 7.2, 28];

/** @typedef {{ id: string, name: string, column: number, x: number, y: number, width: number }} Box */

/** Each node's column. An edge that closes a loop through a topic does not count. @param {Edge[]} edges */
function columnsOf(edges) {
  /** @type {Map<string, number>} */
  const columns = new Map();
  /** @param {string} id @returns {number} */
  const columnOf = (id) => {
    if (!columns.has(id)) {
      columns.set(id, -1);
      columns.set(id, Math.max(-1, ...edges.filter((edge) => edge.to === id).map((edge) => columnOf(edge.from))) + 1);
    }
    return columns.get(id) ?? 0;
  };
  for (const edge of edges) columnOf(edge.to);
  // A source stands just before its first reader.
  for (const id of [...columns.keys()].filter((id) => edges.every((edge) => edge.to !== id))) {
    columns.set(id, Math.min(...edges.filter((edge) => edge.from === id).map((edge) => columnOf(edge.to))) - 1);
  }
  return columns;
}

/** @param {Edge[]} edges @returns {Box[]} */
function layOut(edges) {
  const boxes = [...columnsOf(edges)].map(([id, column]) => ({
    id,
    name: id.slice(id.indexOf(":") + 1),
    column,
    x: 0,
    y: 0,
    width: 0,
  }));
  let x = MARGIN;
  for (const column of [...new Set(boxes.map((box) => box.column))].sort((a, b) => a - b)) {
    /** @param {Box} box */
    const pull = (box) => {
      const before = boxes.filter(
        (other) => other.column < column && edges.some((edge) => edge.from === other.id && edge.to === box.id),
      );
      return before.length ? before.reduce((sum, other) => sum + other.y, 0) / before.length : 1e9;
    };
    /** Those that lead on stand above those that end here. @param {Box} box */
    const ends = (box) => Number(edges.every((edge) => edge.from !== box.id));
    const own = boxes.filter((box) => box.column === column).sort((a, b) => ends(a) - ends(b) || pull(a) - pull(b));
    const width = 26 + LETTER * Math.max(12, ...own.map((box) => Math.min(box.name.length, LONGEST)));
    for (const [row, box] of own.entries()) Object.assign(box, { x, y: MARGIN + row * ROW, width });
    x += width + GAP;
  }
  return boxes;
}

/** The path, and its label apart, which must lie over every path. @param {Box} from @param {Box} to @param {number} rate @param {number} total */
function drawEdge(from, to, rate, total) {
  const [x1, y1, x2, y2] = [from.x + from.width, from.y + HEIGHT / 2, to.x - 6, to.y + HEIGHT / 2];
  const isDirect = to.column === from.column + 1;
  // Any other runs between the rows, where no box is.
  const lane = Math.max(y1, y2) + ROW / 2;
  const curve = isDirect
    ? `C${x1 + GAP / 2},${y1} ${x2 - GAP / 2},${y2} ${x2},${y2}`
    : `C${x1 + 30},${y1} ${x1 + 30},${lane} ${x1 + (x2 > x1 ? 50 : 0)},${lane} H${x2 - (x2 > x1 ? 50 : 0)} C${x2 - 30},${lane} ${x2 - 30},${y2} ${x2},${y2}`;
  // A slope's label lies under its lower end, since slopes cross in the middle.
  const [x, y] =
    isDirect && y1 !== y2
      ? [y2 > y1 ? x2 - 12 : x1 + 18, Math.max(y1, y2) + 23]
      : [(x1 + x2) / 2, isDirect ? y1 : lane + 11];
  return [
    h(
      "g",
      {},
      h("path", { class: rate > 0 ? "edge flowing" : "edge", d: `M${x1},${y1} ${curve}` }),
      h("path", { class: "arrow", d: `M${x2},${y2 - 4} l6,4 l-6,4z` }),
    ),
    h(
      "text",
      { class: "rate", x, y: y - 7, "text-anchor": "middle" },
      perSecond(rate),
      h("title", {}, `${number(total)} in all`),
    ),
  ];
}

/** @param {Part} part */
export function invalidCommands(part) {
  return Object.entries(part.counts).reduce(
    (sum, [name, count]) => sum + (name.startsWith("invalid-command.") ? count : 0),
    0,
  );
}

/** A part leads to its application's traces, those with a failure if it has had one. @param {Box} box @param {Application} application */
function drawBox({ id, name, x, y, width }, application) {
  const part = application.parts.find((part) => id === `part:${part.name}`);
  const failures = part ? part.skipped + part.deadLettered + invalidCommands(part) : 0;
  const href = address("traces", "", { application: application.name, ...(failures ? { failed: "yes" } : {}) });
  return h(
    part ? "svg:a" : "g",
    { class: part ? "node part" : "node topic", href: part && href, "aria-label": part && `${part.kind} ${name}` },
    h("title", {}, failures ? `${name}: ${number(failures)} failed or invalid` : name),
    h("rect", { x, y, width, height: HEIGHT, rx: part ? 8 : 3 }),
    h("text", { x: x + 12, y: y + 18, class: "kind" }, part?.kind ?? "topic"),
    h(
      "text",
      { x: x + 12, y: y + 35 },
      name.length > LONGEST ? `${name.slice(0, LONGEST - 9)}…${name.slice(-8)}` : name,
    ),
    failures > 0 &&
      h(
        "text",
        { x: x + width - 8, y: y + 18, class: "failed", "text-anchor": "end" },
        `✕${failures.toLocaleString("en", { notation: "compact" })}`,
      ),
  );
}

/** @param {Application} application @param {number[]} rates One for each edge. */
export function graph(application, rates) {
  const { edges } = application;
  const boxes = layOut(edges);
  const drawn = edges.map((edge, index) => {
    const [from, to] = [edge.from, edge.to].map((id) => boxes.find((box) => box.id === id));
    return from && to ? drawEdge(from, to, rates[index] ?? 0, edge.total) : [];
  });
  const width = Math.max(...boxes.map((box) => box.x + box.width)) + MARGIN;
  const height = Math.max(...boxes.map((box) => box.y)) + HEIGHT + MARGIN;
  return h(
    "svg",
    { class: "graph", width, height, role: "group", "aria-label": `The graph of ${application.name}` },
    drawn.map(([path]) => path),
    boxes.map((box) => drawBox(box, application)),
    drawn.map(([, label]) => label),
  );
}
