// Places an application's topics and parts in columns, so that messages flow from left to right. Sizes are in pixels.

/** @import { Edge } from "./api.js" */

/**
 * A topic or a part, with its position.
 * @typedef {{ id: string, name: string, column: number, x: number, y: number, width: number, height: number }} Box
 */

export const BOX_HEIGHT = 46;
/** What each line of notes adds to a box. */
export const NOTE_HEIGHT = 14;
export const ROW_GAP = 18;
export const COLUMN_GAP = 68;
export const MARGIN = 20;
/** A longer name is shortened. */
export const MAX_NAME_LENGTH = 28;

/** A box has room for at least this many characters. */
const MIN_NAME_LENGTH = 12;
/** A box with notes has room for this many, so that it keeps its width as their numbers change. */
const NOTE_LENGTH = 17;
const CHARACTER_WIDTH = 7.6;
const BOX_PADDING = 26;
/** The height that a box is drawn towards when nothing before it leads to it. It is below any other. */
const BOTTOM = 1e9;

/**
 * @param {Edge[]} edges
 * @param {Map<string, string[]>} notes The further lines of some boxes, by their ids.
 * @returns {Box[]}
 */
export function layOut(edges, notes) {
  /** @type {Box[]} */
  const boxes = [];
  for (const [id, column] of assignColumns(edges)) {
    // An id is `topic:<name>` or `part:<name>`.
    const name = id.slice(id.indexOf(":") + 1);
    const height = BOX_HEIGHT + NOTE_HEIGHT * (notes.get(id)?.length ?? 0);
    boxes.push({ id, name, column, x: 0, y: 0, width: 0, height });
  }
  const rowHeight = tallest(boxes) + ROW_GAP;

  const columns = [...new Set(boxes.map((box) => box.column))].sort((a, b) => a - b);
  let x = MARGIN;
  for (const column of columns) {
    const inColumn = boxes.filter((box) => box.column === column);
    inColumn.sort((a, b) => compareRows(a, b, boxes, edges));
    const width = columnWidth(inColumn);
    for (const [row, box] of inColumn.entries()) {
      box.x = x;
      box.y = MARGIN + row * rowHeight;
      box.width = width;
    }
    x += width + COLUMN_GAP;
  }
  return boxes;
}

/**
 * The height of the tallest box, which every row has room for.
 * @param {Box[]} boxes
 */
export function tallest(boxes) {
  return Math.max(...boxes.map((box) => box.height));
}

/**
 * Gives each node's column, by its id.
 * @param {Edge[]} edges
 */
function assignColumns(edges) {
  /** @type {Map<string, number>} */
  const columns = new Map();
  for (const edge of edges) {
    columnOf(edge.to, edges, columns);
  }

  // A node that nothing leads to stands just before its first reader.
  for (const id of [...columns.keys()]) {
    if (predecessors(id, edges).length === 0) {
      const readerColumns = successors(id, edges).map((reader) => columnOf(reader, edges, columns));
      columns.set(id, Math.min(...readerColumns) - 1);
    }
  }
  return columns;
}

/**
 * Gives a node's column, which is the one after those of all that lead to it, and adds it to `columns`.
 * @param {string} id
 * @param {Edge[]} edges
 * @param {Map<string, number>} columns
 * @returns {number}
 */
function columnOf(id, edges, columns) {
  const known = columns.get(id);
  if (known !== undefined) {
    return known;
  }

  // A loop through a topic comes back to this node and finds -1, so the edge that closes it does not count.
  columns.set(id, -1);
  let lastBefore = -1;
  for (const predecessor of predecessors(id, edges)) {
    lastBefore = Math.max(lastBefore, columnOf(predecessor, edges, columns));
  }
  columns.set(id, lastBefore + 1);
  return lastBefore + 1;
}

/**
 * Orders the boxes of a column. Those that lead on stand above those that end here. Otherwise each stands near
 * what leads to it.
 * @param {Box} a
 * @param {Box} b
 * @param {Box[]} boxes
 * @param {Edge[]} edges
 */
function compareRows(a, b, boxes, edges) {
  const aLeadsOn = successors(a.id, edges).length > 0;
  const bLeadsOn = successors(b.id, edges).length > 0;
  if (aLeadsOn !== bLeadsOn) {
    return aLeadsOn ? -1 : 1;
  }
  return preferredY(a, boxes, edges) - preferredY(b, boxes, edges);
}

/**
 * The mean height of the boxes in earlier columns that lead to this one.
 * @param {Box} box
 * @param {Box[]} boxes
 * @param {Edge[]} edges
 */
function preferredY(box, boxes, edges) {
  const ids = predecessors(box.id, edges);
  const earlier = boxes.filter((other) => other.column < box.column && ids.includes(other.id));
  if (earlier.length === 0) {
    return BOTTOM;
  }
  return earlier.reduce((sum, other) => sum + other.y, 0) / earlier.length;
}

/** @param {Box[]} inColumn */
function columnWidth(inColumn) {
  const nameLengths = inColumn.map((box) => Math.min(box.name.length, MAX_NAME_LENGTH));
  const minLength = tallest(inColumn) > BOX_HEIGHT ? NOTE_LENGTH : MIN_NAME_LENGTH;
  return BOX_PADDING + CHARACTER_WIDTH * Math.max(minLength, ...nameLengths);
}

/**
 * @param {string} id
 * @param {Edge[]} edges
 */
function predecessors(id, edges) {
  return edges.filter((edge) => edge.to === id).map((edge) => edge.from);
}

/**
 * @param {string} id
 * @param {Edge[]} edges
 */
function successors(id, edges) {
  return edges.filter((edge) => edge.from === id).map((edge) => edge.to);
}
