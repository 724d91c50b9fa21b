// The options that choose a date's pattern. The build and the component both know a pattern by its options' key.

/** @typedef {Pick<Intl.DateTimeFormatOptions, keyof typeof DATE_OPTIONS>} DateOptions */

const TEXT = ["narrow", "short", "long"];
const NUMBER = ["2-digit", "numeric"];
const STYLE = ["full", "long", "medium", "short"];

/** Each option's values, in the order of `resolvedOptions`. */
export const DATE_OPTIONS = {
  hourCycle: ["h11", "h12", "h23", "h24"],
  hour12: [true, false],
  weekday: TEXT,
  era: TEXT,
  year: NUMBER,
  month: [...NUMBER, ...TEXT],
  day: NUMBER,
  hour: NUMBER,
  minute: NUMBER,
  second: NUMBER,
  fractionalSecondDigits: [1, 2, 3],
  timeZoneName: ["short", "long", "shortOffset", "longOffset"],
  dateStyle: STYLE,
  timeStyle: STYLE,
};

/** @type {[string, unknown[]][]} */
const ENTRIES = Object.entries(DATE_OPTIONS);

/**
 * A digit for each option: the place of its value, or 0 if it is left out.
 * @param {object} options
 * @returns {string}
 */
export function keyOf(options) {
  return ENTRIES.map(([name, values]) => values.indexOf(Reflect.get(options, name)) + 1).join("");
}

/**
 * @param {string} key
 * @returns {DateOptions}
 */
export function optionsOf(key) {
  const entries = ENTRIES.map(([name, values], index) => [name, values[Number(key[index]) - 1]]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
