/** `Intl.DateTimeFormat`. It fills in the patterns that `build/dates.mjs` took from Node.js. */

import { refuse } from "../../refusal.ts";
import { table } from "../archive.ts";
import { DATE_OPTIONS, type DateOptions, keyOf, optionsOf } from "./date-options.mjs";
import { findLocale, type Locale } from "./locales.ts";
import { readOption, refuseOption } from "./options.ts";
import { CALENDAR_CYCLE, findZone, nameOfZone, UTC, type Zone, type ZoneNames } from "./zones.ts";

/** How one locale writes dates. */
export interface DateData {
  calendar: string;
  numberingSystem: string;
  digits: string[];
  /** Some versions of Node.js have U+202F before `PM` in `formatToParts`, and a plain space in `format`. */
  hasNarrowSpaces: boolean;
  /** Lists of the texts of a field, with `|` between them. */
  names: string[];
  /** Each is the key of the resolved options, a space and a pattern. */
  layouts: string[];
  /** Entries `key=index;`, of options and their place in `layouts`. An object with so many keys is slow to parse. */
  whole: string;
  /** The same for dates whose pattern has `{time}` in it. */
  aroundTime: string;
}

/** A moment, and the clock and calendar of a zone at it. */
interface LocalTime {
  time: number;
  /** Its UTC fields are the local ones, except for the year. */
  fields: Date;
  year: number;
}

interface Piece {
  type: string;
  write(local: LocalTime): string;
}

/** What a caller shows if the options name no field. */
export type Defaults = "date" | "time" | "both";

const DATE_FIELDS = ["weekday", "year", "month", "day"] as const;
const TIME_FIELDS = ["hour", "minute", "second", "fractionalSecondDigits"] as const;
const DEFAULT_DATE: DateOptions = { year: "numeric", month: "numeric", day: "numeric" };
const DEFAULT_TIME: DateOptions = { hour: "numeric", minute: "numeric", second: "numeric" };
const PLACEHOLDER = /\{(\w+):(\d+)\}/;

/** Checks the options that choose a pattern, and adds the default fields. */
function readOptions(given: object, defaults: Defaults | undefined): DateOptions {
  refuseOption(given, "dayPeriod");
  if (/^(short|long)Generic$/.test(Reflect.get(given, "timeZoneName"))) {
    refuseOption(given, "timeZoneName", ...DATE_OPTIONS.timeZoneName);
  }
  const entries = Object.entries<unknown[]>(DATE_OPTIONS);
  const options: DateOptions = Object.fromEntries(entries.map(([name, all]) => [name, readOption(given, name, all)]));

  const hasDate = DATE_FIELDS.some((name) => options[name]);
  const hasTime = TIME_FIELDS.some((name) => options[name]);
  if (options.dateStyle || options.timeStyle) {
    const hasField = hasDate || hasTime || options.era || options.timeZoneName;
    if (hasField) throw new TypeError("`dateStyle` and `timeStyle` cannot be used with single fields");
    if (defaults === "date" && options.timeStyle) throw new TypeError("Invalid option : timeStyle");
    if (defaults === "time" && options.dateStyle) throw new TypeError("Invalid option : dateStyle");
  } else if (defaults === "date") {
    if (!hasDate) Object.assign(options, DEFAULT_DATE);
  } else if (defaults === "time") {
    if (!hasTime) Object.assign(options, DEFAULT_TIME);
  } else if (!hasDate && !hasTime) {
    Object.assign(options, DEFAULT_DATE, defaults && DEFAULT_TIME);
  }

  const hasHour = options.hour || options.timeStyle;
  if (!hasHour) options.hour12 = undefined;
  if (!hasHour || options.hour12 !== undefined) options.hourCycle = undefined;
  return options;
}

function lookUp(entries: string, options: DateOptions): number | undefined {
  const prefix = `${keyOf(options)}=`;
  const start = entries.indexOf(prefix);
  return start < 0 ? undefined : Number(entries.slice(start + prefix.length, entries.indexOf(";", start)));
}

function layoutAt(data: DateData, index: number | undefined): { resolved: DateOptions; pattern: string } {
  const layout = data.layouts[index ?? -1];
  if (layout === undefined) refuse("weir has no pattern for these date fields together; format them one by one");
  const space = layout.indexOf(" ");
  return { resolved: optionsOf(layout.slice(0, space)), pattern: layout.slice(space + 1) };
}

function findLayout(data: DateData, options: DateOptions): { resolved: DateOptions; pattern: string } {
  const whole = lookUp(data.whole, options);
  if (whole !== undefined) return layoutAt(data, whole);

  const { weekday, era, year, month, day, ...timeOptions } = options;
  const date = layoutAt(data, lookUp(data.aroundTime, { weekday, era, year, month, day }));
  const { hour, minute, second, hourCycle, hour12, ...dateResolved } = date.resolved;
  // A zone alone is no time, so its layout would be that of the default date.
  const time = TIME_FIELDS.some((name) => options[name])
    ? layoutAt(data, lookUp(data.whole, timeOptions))
    : { resolved: timeOptions, pattern: "{timeZoneName:0}" };
  return {
    resolved: optionsOf(keyOf({ ...dateResolved, ...time.resolved })),
    pattern: date.pattern.replace("{time}", time.pattern),
  };
}

/** `argument` is a width, or an index in the locale's `names`. */
function fieldWriter(data: DateData, type: string, argument: number): Piece["write"] {
  const names = data.names[argument]?.split("|") ?? [];
  const name = (index: number): string => names[index] as string;
  const localize = (text: string): string =>
    data.numberingSystem === "latn" ? text : text.replace(/\d/g, (digit) => data.digits[Number(digit)] as string);
  const number = (value: number, width: number): string => localize(String(value).padStart(width, "0"));
  const yearOfEra = (year: number): number => (year > 0 ? year : 1 - year);

  switch (type) {
    case "era":
      return ({ year }) => name(year > 0 ? 1 : 0);
    case "year":
      return ({ year }) => (argument === 2 ? number(yearOfEra(year) % 100, 2) : number(yearOfEra(year), 1));
    case "month":
      return ({ fields }) => name(fields.getUTCMonth());
    case "day":
      return ({ fields }) => number(fields.getUTCDate(), argument);
    case "weekday":
      return ({ fields }) => name(fields.getUTCDay());
    case "hour":
    case "dayPeriod":
      return ({ fields }) => name(fields.getUTCHours());
    case "minute":
      return ({ fields }) => number(fields.getUTCMinutes(), argument);
    case "second":
      return ({ fields }) => number(fields.getUTCSeconds(), argument);
    case "fractionalSecond":
      return ({ fields }) => number(Math.floor(fields.getUTCMilliseconds() / 10 ** (3 - argument)), argument);
    default:
      return refuse(`weir cannot write the date field \`${type}\`; use another locale`);
  }
}

export class DateTimeFormat {
  readonly #locale: Locale;
  readonly #data: DateData;
  readonly #zone: Zone;
  readonly #resolved: DateOptions;
  readonly #pieces: Piece[] = [];

  /** Only `Date`'s methods give `defaults`. */
  constructor(locales?: unknown, given: Intl.DateTimeFormatOptions = {}, defaults?: Defaults) {
    this.#locale = findLocale(locales);
    const data = table<DateData>(this.#locale.data.dates);
    this.#data = data;
    if (data.calendar !== "gregory") {
      refuse(`"${this.#locale.tag}" has the calendar "${data.calendar}", and weir only "gregory"; use another locale`);
    }
    refuseOption(given, "calendar", data.calendar);
    refuseOption(given, "numberingSystem", data.numberingSystem);
    this.#zone = given.timeZone === undefined ? UTC : findZone(String(given.timeZone));

    const options = readOptions(given, defaults);
    const { resolved, pattern } = findLayout(data, options);
    this.#resolved = resolved;
    this.#compile(pattern, options.timeZoneName ?? (options.timeStyle === "full" ? "long" : "short"));
  }

  #compile(pattern: string, zoneStyle: string): void {
    const writeZone = ({ time }: LocalTime): string =>
      nameOfZone(table<ZoneNames>(this.#locale.data.zoneNames), this.#zone, time, zoneStyle);
    const tokens = pattern.split(PLACEHOLDER);
    while (tokens.length > 0) {
      const [literal, type, argument] = tokens.splice(0, 3);
      if (literal) this.#pieces.push({ type: "literal", write: () => literal });
      if (type === "timeZoneName") this.#pieces.push({ type, write: writeZone });
      else if (type) this.#pieces.push({ type, write: fieldWriter(this.#data, type, Number(argument)) });
    }
  }

  #localTime(date: Date | number | undefined): LocalTime {
    const time = date === undefined ? Date.now() : new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    // Whole cycles are taken out, since the offset could lead past the range of a `Date`.
    const cycles = Math.trunc(time / CALENDAR_CYCLE);
    const fields = new Date((time % CALENDAR_CYCLE) + this.#zone.offsetAt(time) * 1000);
    return { time, fields, year: fields.getUTCFullYear() + 400 * cycles };
  }

  /** It is bound, so that `dates.map(format.format)` works. */
  get format(): (date?: Date | number) => string {
    return (date) => {
      const local = this.#localTime(date);
      const text = this.#pieces.map((piece) => piece.write(local)).join("");
      return this.#data.hasNarrowSpaces ? text : text.replaceAll("\u202f", " ");
    };
  }

  formatToParts(date?: Date | number): { type: string; value: string }[] {
    const local = this.#localTime(date);
    return this.#pieces.map(({ type, write }) => ({ type, value: write(local) }));
  }

  formatRange(): never {
    refuse("weir's `Intl.DateTimeFormat` lacks `formatRange` and `formatRangeToParts`; use `format` for each end");
  }

  formatRangeToParts(): never {
    this.formatRange();
  }

  resolvedOptions(): object {
    const { calendar, numberingSystem } = this.#data;
    return { locale: this.#locale.tag, calendar, numberingSystem, timeZone: this.#zone.id, ...this.#resolved };
  }
}
