// Asks Node.js how a locale writes dates, for every combination of options. `src/platform/intl/dates.ts` reads it.

import { DATE_OPTIONS, keyOf } from "../src/platform/intl/date-options.mjs";

/** @typedef {import("../src/platform/intl/date-options.mjs").DateOptions} DateOptions */

/** Each field has one digit here, so that padding shows. */
const PROBE = Date.UTC(2001, 1, 3, 4, 5, 6, 789);
/** With these two, every two patterns that differ give different texts. */
const FURTHER_PROBES = [Date.UTC(2001, 8, 13, 0), Date.UTC(2001, 5, 13, 13)];
const HOURS = range(24).map((hour) => Date.UTC(2001, 1, 3, hour));

/**
 * For the fields that have few values, a moment with each of them.
 * @type {Record<string, number[]>}
 */
const MOMENTS = {
  era: [Date.UTC(-100, 0), PROBE],
  month: range(12).map((month) => Date.UTC(2001, month, 3)),
  weekday: range(7).map((day) => Date.UTC(2001, 1, 4 + day)),
  hour: HOURS,
  dayPeriod: HOURS,
};

/** @type {DateOptions} */
const SOME_TIME = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };

/** @param {number} length */
function range(length) {
  return Array.from({ length }, (_, index) => index);
}

/**
 * Every way to give or leave out the named options.
 * @param {(keyof DateOptions)[]} names
 * @returns {DateOptions[]}
 */
function combinations(...names) {
  let all = [{}];
  for (const name of names) {
    all = all.flatMap((options) => [options, ...DATE_OPTIONS[name].map((value) => ({ ...options, [name]: value }))]);
  }
  return all;
}

/**
 * Adds every way to choose between 12 and 24 hours, where there is an hour.
 * @param {DateOptions} options
 * @returns {DateOptions[]}
 */
function withClocks(options) {
  if (!options.hour && !options.timeStyle) return [options];
  return [...combinations("hourCycle"), ...combinations("hour12").slice(1)].map((clock) => ({ ...options, ...clock }));
}

/**
 * The times, alone and with what changes their patterns.
 * @returns {DateOptions[]}
 */
function timeCombinations() {
  const all = combinations("weekday", "hour", "minute", "second", "fractionalSecondDigits", "timeZoneName");
  // These are many, and are joined like any other date and time.
  const isJoined = (/** @type {DateOptions} */ each) => each.weekday && each.second && each.fractionalSecondDigits;
  return all.filter((options) => !isJoined(options)).flatMap(withClocks);
}

/**
 * The index of `item` in `list`, to which it is added if it is new.
 * @param {Map<string, number>} list
 * @param {string} item
 */
function intern(list, item) {
  if (!list.has(item)) list.set(item, list.size);
  return /** @type {number} */ (list.get(item));
}

/**
 * A pattern such as `{day:2}/{month:0}`. The number is a width, or for a field of `MOMENTS` an index in `names`.
 * @param {Intl.DateTimeFormat} format
 * @param {Map<string, number>} names
 */
function patternOf(format, names) {
  const pieces = format.formatToParts(PROBE).map(({ type, value }) => {
    if (type === "literal") return value;
    const moments = MOMENTS[type];
    if (!moments) return `{${type}:${[...value].length}}`;
    const texts = moments.map((moment) => format.formatToParts(moment).find((part) => part.type === type)?.value);
    return `{${type}:${intern(names, texts.join("|"))}}`;
  });
  return pieces.join("");
}

/**
 * @param {string} locale
 * @returns {import("../src/platform/intl/dates.ts").DateData}
 */
export function dateData(locale) {
  /** @type {Map<string, number>} */
  const names = new Map();
  /** @type {Map<string, string>} */
  const patternsBySample = new Map();

  /** @param {DateOptions} options */
  function layoutOf(options) {
    const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: "UTC" });
    const resolved = keyOf(format.resolvedOptions());
    const sample = [resolved, ...[PROBE, ...FURTHER_PROBES].map(format.format)].join();
    const pattern = patternsBySample.get(sample) ?? patternOf(format, names);
    patternsBySample.set(sample, pattern);
    return { pattern, resolved };
  }

  /** @type {Map<string, number>} */
  const layouts = new Map();
  let whole = "";
  const dates = combinations("weekday", "era", "year", "month", "day");
  const styles = combinations("dateStyle", "timeStyle").flatMap(withClocks);
  for (const options of [...dates, ...styles, ...timeCombinations()]) {
    const { pattern, resolved } = layoutOf(options);
    whole += `${keyOf(options)}=${intern(layouts, `${resolved} ${pattern}`)};`;
  }

  // Every date with every time would be too many. ICU joins the two by a pattern that depends only on the date.
  let aroundTime = "";
  const time = layoutOf(SOME_TIME).pattern;
  for (const options of dates) {
    const { pattern, resolved } = layoutOf({ ...options, ...SOME_TIME });
    if (!pattern.includes(time)) continue;
    const index = intern(layouts, `${resolved} ${pattern.replace(time, "{time}")}`);
    aroundTime += `${keyOf(options)}=${index};`;
  }

  const { calendar, numberingSystem } = new Intl.DateTimeFormat(locale).resolvedOptions();
  const english = new Intl.DateTimeFormat("en", { timeStyle: "short" });
  return {
    calendar,
    numberingSystem,
    digits: range(10).map((digit) => digit.toLocaleString("en", { numberingSystem })),
    hasNarrowSpaces: english.format(PROBE).includes("\u202f"),
    names: [...names.keys()],
    layouts: [...layouts.keys()],
    whole,
    aroundTime,
  };
}
