// Builds elements. Text only ever becomes text nodes, so nothing here can be taken for markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
/** HTML has an `a` too, so SVG's is written `svg:a`. */
const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text", "title", "line", "circle", "svg:a"]);

/**
 * Makes an element. An attribute that is `undefined` or `false` is left out, and so is an empty child.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {Element}
 */
export function h(tag, attributes = {}, ...children) {
  const element = createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) {
      element.setAttribute(name, "");
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, String(value));
    }
  }
  for (const child of children.flat()) {
    if (child instanceof Node) {
      element.append(child);
    } else if (child || child === 0) {
      element.append(String(child));
    }
  }
  return element;
}

/** @param {string} tag */
function createElement(tag) {
  if (SVG_TAGS.has(tag)) {
    return document.createElementNS(SVG_NAMESPACE, tag.replace("svg:", ""));
  }
  return document.createElement(tag);
}
