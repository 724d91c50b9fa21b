// The time zones' offsets, from moment-timezone's copy of IANA's database, and their names, from Node.js.
// `src/platform/intl/zones.ts` reads both.

import moment from "moment-timezone";

/** No name is known to change outside these years. */
const START_OF_NAMES = Date.UTC(1800, 0);
const END_OF_NAMES = Date.UTC(2040, 0);
/** ICU has most names from the first of these. The others catch a name that comes and goes while the offset stays. */
const NEW_YEARS = Array.from({ length: 70 }, (_, years) => Date.UTC(1970 + years, 0));
/** The end of `GMT+09:00`. ICU writes it with a minus sign in some versions. */
const OFFSET = /([-+−])(\d\d):(\d\d)(?::(\d\d))?$/;

/**
 * The periods in which a zone's offset is constant. Their offsets are in seconds east of UTC.
 * @param {string} id
 * @returns {{ until: number, offset: number }[]}
 */
function periodsOf(id) {
  const { untils, offsets } = /** @type {moment.MomentZone} */ (moment.tz.zone(id));
  return untils.map((until, index) => ({ until, offset: Math.round(-60 * (offsets[index] ?? 0)) }));
}

/**
 * What Node.js calls a zone, or `undefined` if the zone is newer than it.
 * @param {string} timeZone
 */
function idInNode(timeZone) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/**
 * Periods repeat from year to year, so each length and offset is listed once.
 * @param {string} id
 * @returns {import("../src/platform/intl/zones.ts").PackedPeriods}
 */
function pack(id) {
  const periods = periodsOf(id);
  const lastOffset = periods.pop()?.offset ?? 0;
  const steps = periods.map(({ until, offset }, index) => {
    const seconds = Math.round((until - (periods[index - 1]?.until ?? 0)) / 1000);
    return `${seconds},${offset}`;
  });
  const distinct = [...new Set(steps)];
  return {
    steps: distinct.map((step) => JSON.parse(`[${step}]`)),
    order: steps.map((step) => distinct.indexOf(step)),
    lastOffset,
  };
}

/** @returns {import("../src/platform/intl/zones.ts").ZoneData} */
export function zoneData() {
  /** @type {import("../src/platform/intl/zones.ts").ZoneData} */
  const data = { ids: {}, periods: [] };
  for (const id of moment.tz.names()) {
    const packed = JSON.stringify(pack(id));
    if (!data.periods.includes(packed)) data.periods.push(packed);
    data.ids[id.toLowerCase()] = [idInNode(id) ?? id, data.periods.indexOf(packed)];
  }
  return data;
}

/**
 * @param {string} locale
 * @param {string} timeZone
 * @param {Intl.DateTimeFormatOptions["timeZoneName"]} timeZoneName
 * @returns {(time: number) => string}
 */
function namer(locale, timeZone, timeZoneName) {
  const format = new Intl.DateTimeFormat(locale, { timeZone, timeZoneName, hour: "numeric" });
  return (time) => format.formatToParts(time).find((part) => part.type === "timeZoneName")?.value ?? "";
}

/**
 * @param {string} timeZone
 * @returns {(time: number) => number}
 */
function offsetInNode(timeZone) {
  const { format } = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  return (time) => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(format(time)) ?? [];
    return (sign === "+" ? 1 : -1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  };
}

/**
 * The moments at which a zone's offset or name changes. A name can change alone, as Kazakhstan's did in 2024.
 * @param {string} id
 * @param {(time: number) => string} nameAt
 * @returns {Generator<number>}
 */
function* turningPoints(id, nameAt) {
  const changes = periodsOf(id).map(({ until }) => Math.round(until));
  const starts = [START_OF_NAMES, ...NEW_YEARS, ...changes.filter((time) => time < END_OF_NAMES)].sort((a, b) => a - b);
  for (const [index, start] of starts.entries()) {
    const last = (starts[index + 1] ?? END_OF_NAMES) - 1;
    const lastName = nameAt(last);
    let from = start;
    yield from;
    for (let name = nameAt(from); name !== lastName && from < last; name = nameAt(from)) {
      let [same, changed] = [from, last];
      while (changed - same > 1) {
        const middle = Math.floor((same + changed) / 2);
        if (nameAt(middle) === name) same = middle;
        else changed = middle;
      }
      from = changed;
      yield from;
    }
  }
}

/**
 * @param {string} locale
 * @returns {import("../src/platform/intl/zones.ts").ZoneNames}
 */
export function zoneNames(locale) {
  /** @type {import("../src/platform/intl/zones.ts").ZoneNames} */
  const names = { ofOffsets: {}, ofZones: {} };
  for (const id of new Set(moment.tz.names().map(idInNode))) {
    if (id === undefined) continue;
    const offsetAt = offsetInNode(id);
    const [shortName, longName] = [namer(locale, id, "short"), namer(locale, id, "long")];
    /** @type {import("../src/platform/intl/zones.ts").Era[]} */
    const eras = [];
    for (const time of turningPoints(id, longName)) {
      const offset = offsetAt(time);
      names.ofOffsets[offset] ??= [namer(locale, id, "shortOffset")(time), namer(locale, id, "longOffset")(time)];

      const current = [shortName(time), longName(time)];
      const era = eras.at(-1);
      const known = era?.names[offset] ?? names.ofOffsets[offset];
      if (String(known) === String(current)) continue;
      eras.push({ from: time, names: { ...era?.names, [offset]: current } });
    }
    names.ofZones[id] = JSON.stringify(eras);
  }
  return names;
}
