// Lines over time, and bars. Sizes are percentages, so a chart fits any width and its text is never stretched.

/** @import { Sample } from "./rates.js" */
import { h } from "./dom.js";
import { formatRate } from "./format.js";
import { HISTORY_MILLIS } from "./rates.js";

/** A chart starts with this much time on its axis, and grows as the page stays open. */
const MIN_SPAN_MILLIS = 15_000;
const ROUND_NUMBERS = [1, 2, 3, 4, 6, 8, 10];

/**
 * @param {{ colour: string, rates: Sample[] }[]} lines
 * @param {number} now
 */
export function rateChart(lines, now) {
  const samples = lines.flatMap(({ rates }) => rates);
  const top = roundUp(Math.max(0, ...samples.map(({ value }) => value)));
  const seenMillis = Math.max(MIN_SPAN_MILLIS, ...samples.map(({ time }) => now - time));
  const spanMillis = Math.min(Math.ceil(seenMillis / MIN_SPAN_MILLIS) * MIN_SPAN_MILLIS, HISTORY_MILLIS);

  /** @param {Sample} sample */
  const place = ({ time, value }) => `${100 - ((now - time) / spanMillis) * 100} ${100 - (value / top) * 100}`;
  const paths = lines.map(({ colour, rates }) =>
    h("path", { class: colour, d: rates.length > 0 && `M${rates.map(place).join("L")}` }),
  );
  const grid = [0, 50, 100].map((y) => h("line", { x2: 100, y1: y, y2: y }));
  const plot = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Rates over time" };
  const label = (/** @type {string} */ text) => h("span", {}, text);
  return h(
    "div",
    { class: "chart" },
    h("div", { class: "scale" }, [top, top / 2, 0].map(formatRate).map(label)),
    h("svg", plot, grid, paths),
    h("div", { class: "times" }, label(`${spanMillis / 1000} s ago`), label("now")),
  );
}

/**
 * @param {number} value
 * @param {number} fullValue The value that takes the whole width.
 * @param {string} colour
 */
export function bar(value, fullValue, colour) {
  const width = `${fullValue > 0 ? (value / fullValue) * 100 : 0}%`;
  return h("svg", { class: `share ${colour}`, "aria-hidden": "true" }, h("rect", { width, height: "100%", rx: 2 }));
}

/**
 * A round number for the top of a scale.
 * @param {number} value
 */
function roundUp(value) {
  if (value <= 0) {
    return 1;
  }
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * (ROUND_NUMBERS.find((number) => number * magnitude >= value) ?? 10);
}
