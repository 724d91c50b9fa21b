/** Adds `Intl`, and makes the methods such as `toLocaleString` use it. */

import { refuse } from "../../refusal.ts";
import { define } from "../define.ts";
import { memoize } from "../memo.ts";
import { Collator } from "./collator.ts";
import { DateTimeFormat, type Defaults } from "./dates.ts";
import { FORMATJS_SERVICES } from "./formatjs.ts";
import { getCanonicalLocales, supportedLocalesOf, withUsualCase } from "./locales.ts";
import { zoneIds } from "./zones.ts";

type Constructor = new (...parameters: never[]) => object;

/** Old programs call `Intl.DateTimeFormat()` and its like without `new`. */
function publish(service: Constructor): Constructor {
  define(service, { supportedLocalesOf });
  return new Proxy(service, { apply: (target, _, parameters) => Reflect.construct(target, parameters) });
}

function supportedValuesOf(key: string): string[] {
  if (key !== "timeZone") refuse(`weir's \`Intl.supportedValuesOf\` lists only "timeZone", and not "${key}"`);
  return zoneIds().filter((id) => id.includes("/") && !id.startsWith("Etc/"));
}

function Locale(): never {
  refuse("weir lacks `Intl.Locale`; give a locale as its tag");
}

function DurationFormat(): never {
  refuse("weir lacks `Intl.DurationFormat`; use `Intl.NumberFormat` with units, and `Intl.ListFormat`");
}

function makeIntl(): object {
  // FormatJS calls the second in place of `getCanonicalLocales`, also for the languages that `DisplayNames` names.
  const intl = { [Symbol.toStringTag]: "Intl", [Symbol.for("@formatjs/intlCanonicalizeLocaleList")]: withUsualCase };
  define(intl, { getCanonicalLocales, supportedValuesOf });
  define(intl, { DateTimeFormat: publish(DateTimeFormat), Collator: publish(Collator), Locale, DurationFormat });
  for (const [name, load] of Object.entries(FORMATJS_SERVICES)) {
    const set = (value: unknown): void => define(intl, { [name]: value });
    const get = (): unknown => {
      set(publish(load()));
      return Reflect.get(intl, name);
    };
    Object.defineProperty(intl, name, { get, set, configurable: true });
  }
  return intl;
}

/** A formatter is slow to make, and a method such as `toLocaleString` would make one at each call. */
function cached<Options, Value>(make: (locales: unknown, options?: Options) => Value): typeof make {
  const byKey = memoize((_key: string, locales: unknown, options?: Options) => make(locales, options));
  return (locales, options) => {
    // JSON would miss the options that an object inherits.
    const isPlain = options === undefined || Object.getPrototypeOf(options) === Object.prototype;
    return isPlain ? byKey(JSON.stringify([locales, options]), locales, options) : make(locales, options);
  };
}

function dateMethod(defaults: Defaults): (this: Date, locales?: unknown, options?: object) => string {
  const formatFor = cached((locales, options?: object) => new DateTimeFormat(locales, options, defaults).format);
  return function (locales, options) {
    const time = this.getTime();
    return Number.isNaN(time) ? "Invalid Date" : formatFor(locales, options)(time);
  };
}

export function installIntl(): void {
  define(globalThis, { Intl: makeIntl() });
  define(Date.prototype, {
    toLocaleString: dateMethod("both"),
    toLocaleDateString: dateMethod("date"),
    toLocaleTimeString: dateMethod("time"),
  });

  const numberFormatFor = cached((locales, options?: object) => new Intl.NumberFormat(locales as string, options));
  for (const { prototype } of [Number, BigInt]) {
    define(prototype, {
      toLocaleString(this: number | bigint, locales?: unknown, options?: object): string {
        return numberFormatFor(locales, options).format(this.valueOf());
      },
    });
  }

  // The engine's own do not pass their arguments on to the elements.
  for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
    define(prototype, {
      toLocaleString(this: ArrayLike<number | undefined>, locales?: string, options?: object): string {
        return Array.from(this, (element) => element?.toLocaleString(locales, options) ?? "").join(",");
      },
    });
  }

  const compareFor = cached((locales, options?: object) => new Collator(locales, options).compare);
  define(String.prototype, {
    localeCompare(this: string, other: unknown, locales?: unknown, options?: object): number {
      return compareFor(locales, options)(this, other);
    },
  });
}
