// Builds and updates elements. Text only ever becomes text nodes, so nothing here can be taken for markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text", "title", "line", "circle", "svg:a"]);

/** @param {string} tag @param {Attributes} attributes @param {(Child | Child[])[]} children @returns {Element} */
export function h(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * Makes an element's children like the wanted ones in place, which keeps focus, selection and what is open.
 * @param {Element} parent @param {Node[]} wanted
 */
export function morph(parent, wanted) {
  wanted.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof Element && next instanceof Element) {
      for (const name of old.getAttributeNames())
        if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      morph(old, [...next.childNodes]);
    } else if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {string} page @param {string} subject @param {Record<string, string>} query */
export function address(page, subject = "", query = {}) {
  const search = new URLSearchParams(query).toString();
  return `#/${page}${subject && `/${encodeURIComponent(subject)}`}${search && `?${search}`}`;
}

/** @param {string} title @param {Child[]} advice */
export function empty(title, ...advice) {
  return h("div", { class: "card empty" }, h("strong", {}, title), h("p", {}, advice));
}

/** A heading may have a class after a bar, as in `Lag|number`. @param {string[]} headings @param {(Child | Child[])[][]} rows */
export function table(headings, rows) {
  const columns = headings.map((heading) => heading.split("|"));
  const head = h(
    "tr",
    {},
    columns.map(([text, kind]) => h("th", { scope: "col", class: kind }, text)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell, index) => h("td", { class: columns[index]?.[1] }, cell)),
    ),
  );
  return h("div", { class: "card" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** @type {Record<string, string>} */
const TONES = {
  running: "good",
  waiting: "warn",
  WARNING: "warn",
  failing: "bad",
  stuck: "bad",
  stopped: "bad",
  refused: "bad",
  SEVERE: "bad",
};

/** A state or a level. @param {string} word */
export function pill(word) {
  return h("span", { class: `pill ${TONES[word] ?? ""}` }, word);
}

/** @param {Child[]} text */
export function quiet(...text) {
  return h("span", { class: "quiet" }, text);
}

/** A choice that is kept in the address under `name`. @param {string} name @param {string} chosen @param {string[][]} options */
export function select(name, chosen, options) {
  return h(
    "select",
    { name, "aria-label": name },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text ?? value)),
  );
}

/** @param {number} count */
export function number(count) {
  return count.toLocaleString("en");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} rate */
export function perSecond(rate) {
  return `${rate.toLocaleString("en", { notation: "compact", maximumFractionDigits: rate < 10 || rate >= 1000 ? 1 : 0 })}/s`;
}

/** @param {number | string} when */
export function time(when) {
  const date = new Date(when);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString()} `;
  const clock = date.toLocaleTimeString("en-GB", {
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    fractionalSecondDigits: 3,
  });
  return h("span", { class: "mono quiet" }, day + clock);
}

/** Indents JSON without parsing it, which would round its numbers. @param {string} json */
export function indented(json) {
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.max(depth, 0))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    depth += Number(token === "{" || token === "[") - Number(token === "}" || token === "]");
    if (token === "{" || token === "[" || token === ",") return token + newline();
    if (token === "}" || token === "]") return newline() + token;
    return token === ":" ? ": " : token.trim();
  });
}
