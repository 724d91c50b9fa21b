// The small elements that several pages use.

/** @import { View } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { formatTime } from "./format.js";
import { address } from "./route.js";

/** @typedef {{ heading: string, class?: string }} Column */
/** @typedef {{ value: string, text: string }} Option */

/** How much of a trace's id a link shows. */
const SHORT_ID_LENGTH = 8;

/**
 * The class that gives a state or a log level its colour.
 * @type {Record<string, string>}
 */
const PILL_CLASSES = {
  running: "good",
  paused: "warn",
  throttled: "warn",
  waiting: "warn",
  WARNING: "warn",
  failing: "bad",
  stuck: "bad",
  stopped: "bad",
  refused: "bad",
  SEVERE: "bad",
};

/**
 * A card that says that there is nothing to show, and what to do about it.
 * @param {string} title
 * @param {Child[]} advice
 */
export function emptyState(title, ...advice) {
  return h("div", { class: "card empty" }, h("strong", {}, title), h("p", {}, advice));
}

/**
 * A column that is aligned to the right.
 * @param {string} heading
 * @returns {Column}
 */
export function numberColumn(heading) {
  return { heading, class: "number" };
}

/**
 * The column that takes the width that the others leave.
 * @param {string} heading
 * @returns {Column}
 */
export function wideColumn(heading) {
  return { heading, class: "wide" };
}

/**
 * @param {(string | Column)[]} headings A string is the heading of a plain column.
 * @param {(Child | Child[])[][]} rows
 * @param {string[]} [keys] What each row is about, if rows can come, go or move. By default its first cell says.
 */
export function table(headings, rows, keys = []) {
  /** @type {Column[]} */
  const columns = headings.map((heading) => (typeof heading === "string" ? { heading } : heading));
  const headingCells = columns.map((column) => h("th", { scope: "col", class: column.class }, column.heading));
  const head = h("thead", {}, h("tr", {}, headingCells));
  const bodyRows = rows.map((row, index) => tableRow(row, columns, keys[index]));
  const key = columns.map(({ heading }) => heading).join();
  return h("div", { class: "card", "data-key": key }, h("table", {}, head, h("tbody", {}, bodyRows)));
}

/**
 * In a narrow window a row's cells are stacked, each with its label.
 * @param {(Child | Child[])[]} row
 * @param {Column[]} columns
 * @param {string} [key]
 */
function tableRow(row, columns, key) {
  const cells = row.map((content, index) =>
    h("td", { class: columns[index]?.class, "data-label": columns[index]?.heading }, content),
  );
  return h("tr", { "data-key": key ?? cells[0]?.textContent ?? "" }, cells);
}

/**
 * A coloured label for a state or a log level.
 * @param {string} word
 */
export function pill(word) {
  return h("span", { class: `pill ${PILL_CLASSES[word] ?? ""}` }, word);
}

/**
 * Text of less importance.
 * @param {Child[]} text
 */
export function muted(...text) {
  return h("span", { class: "quiet" }, text);
}

/** @param {string} text */
export function code(text) {
  return h("code", {}, text);
}

/**
 * @param {string} href
 * @param {Child} text
 */
export function link(href, text) {
  return h("a", { href }, text);
}

/** @param {number | string} when */
export function timestamp(when) {
  return h("span", { class: "mono quiet" }, formatTime(when));
}

/**
 * A link to a trace, or nothing if there is no id.
 * @param {string | null | undefined} id
 * @param {number} began About when the trace began, which tells the host where to search for it.
 * @param {string} [span] The id of a span to mark.
 */
export function traceLink(id, began, span) {
  if (!id) {
    return null;
  }
  const href = address("traces", id, { began: String(began), ...(span && { span }) });
  return h("a", { class: "mono", href, "aria-label": `Trace ${id}` }, id.slice(0, SHORT_ID_LENGTH));
}

/**
 * A choice that is kept in the address's query under `name`.
 * @param {View} view
 * @param {string} name
 * @param {Option[]} options
 */
export function querySelect({ query }, name, options) {
  const chosen = query.get(name) ?? "";
  const elements = options.map(({ value, text }) =>
    h("option", { value, "data-key": value, selected: value === chosen }, text),
  );
  return h("select", { name, "aria-label": name, "data-key": name }, elements);
}

/**
 * The choice of a part, once an application is chosen.
 * @param {View} view
 */
export function partSelect(view) {
  const application = view.overview.applications.find(({ name }) => name === view.query.get("application"));
  if (!application) {
    return [];
  }
  const parts = application.parts.map(({ name }) => ({ value: name, text: name }));
  const select = querySelect(view, "part", [{ value: "", text: "All parts" }, ...parts]);
  select.setAttribute("data-key", `part of ${application.name}`);
  return [select];
}

/**
 * A page's title, with a choice of application and any further filters.
 * @param {View} view
 * @param {string} title
 * @param {Element[]} furtherFilters
 */
export function filterBar(view, title, ...furtherFilters) {
  const applications = view.overview.applications.map(({ name }) => ({ value: name, text: name }));
  const choice = querySelect(view, "application", [{ value: "", text: "All applications" }, ...applications]);
  return h("div", { class: "bar" }, h("h1", {}, title), h("span", { class: "push" }), choice, furtherFilters);
}
