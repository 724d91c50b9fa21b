/** The classes of `Intl` that come from FormatJS. Each is loaded at its first use, and so is each locale's data. */

import { refuse } from "../../refusal.ts";
import { load } from "../archive.ts";
import { define } from "../define.ts";
import { findLocale } from "./locales.ts";
import { refuseOption } from "./options.ts";

type Options = Record<string, unknown>;

export interface Service {
  new (locales?: unknown, options?: Options): { resolvedOptions(): object };
}

/** These scripts have no spaces between words, so ICU finds the words with a dictionary. */
const NEEDS_DICTIONARY = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** Makes a class of FormatJS use exactly the locale that is asked for. `adjust` may change or refuse options. */
function withLocales(name: string, Base: Service, adjust = (options: Options): Options => options): Service {
  return class extends Base {
    readonly #tag: string;

    constructor(locales?: unknown, options: Options = {}) {
      const { tag, data } = findLocale(locales);
      const own = data.formatJs[name];
      if (own) load(own.script);
      super(own?.tag ?? tag, adjust({ ...options, localeMatcher: "lookup" }));
      this.#tag = tag;
    }

    override resolvedOptions(): object {
      return { ...super.resolvedOptions(), locale: this.#tag };
    }
  };
}

/** Avoids the options with which FormatJS differs from ICU. */
function adjustNumberOptions(options: Options): Options {
  if (options.style === "percent") refuseOption(options, "notation", "standard");
  const hasCurrencySign = options.style === "currency" && options.currencyDisplay !== "name";
  return hasCurrencySign && options.compactDisplay === "long" ? { ...options, compactDisplay: "short" } : options;
}

function segmenter(): Service {
  const { Segmenter } = load("@formatjs/intl-segmenter");
  const { segment } = Segmenter.prototype;
  define(Segmenter.prototype, {
    segment(this: Intl.Segmenter, text: string): unknown {
      if (this.resolvedOptions().granularity === "word" && NEEDS_DICTIONARY.test(text)) {
        refuse("weir's `Intl.Segmenter` has no dictionary for scripts without spaces; segment them by grapheme");
      }
      return segment.call(this, text);
    },
  });
  return withLocales("Segmenter", Segmenter);
}

function relativeTimeFormat(): Service {
  // FormatJS finds the classes that it needs only once they are loaded, which reading them brings about.
  void [Intl.NumberFormat, Intl.PluralRules];
  return withLocales("RelativeTimeFormat", load("@formatjs/intl-relativetimeformat").default);
}

export const FORMATJS_SERVICES: Record<string, () => Service> = {
  NumberFormat: () =>
    withLocales("NumberFormat", load("@formatjs/intl-numberformat").NumberFormat, adjustNumberOptions),
  PluralRules: () => withLocales("PluralRules", load("@formatjs/intl-pluralrules").PluralRules),
  RelativeTimeFormat: relativeTimeFormat,
  ListFormat: () => withLocales("ListFormat", load("@formatjs/intl-listformat").default),
  DisplayNames: () => withLocales("DisplayNames", load("@formatjs/intl-displaynames").DisplayNames),
  Segmenter: segmenter,
};
