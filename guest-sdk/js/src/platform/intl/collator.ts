/**
 * `Intl.Collator`. Texts are compared by their letters, then by their accents, and then by their case.
 * The weights on each level come from a character's place in the order that `build/collation.mjs` took from Node.js.
 */

import { refuse } from "../../refusal.ts";
import { table } from "../archive.ts";
import { memoize } from "../memo.ts";
import { findLocale } from "./locales.ts";
import { readOption, refuseOption } from "./options.ts";

export interface CollationData {
  /** Every character, in order. */
  order: string;
  /** For each place in `order`, how it differs from the one before: 1 in letter, 2 in accent, 3 in case, or 0. */
  differences: string;
  /** The letters up to this place are spaces and punctuation. */
  lastPunctuation: number;
  /** The places of the sequences that sort as one letter, longest first. */
  contractions: Record<string, number>;
  /** For the place of a letter that sorts as several: whether it counts as accented, and their places. */
  expansions: Record<number, [isAccented: boolean, ...places: number[]]>;
}

/** The weights on each level, as text that compares as they do. */
interface Weights {
  letters: string;
  accents: string;
  cases: string;
}

const SENSITIVITIES = ["base", "accent", "variant"] as const;
const NO_WEIGHTS: Weights = { letters: "", accents: "", cases: "" };
/** An accent that stands alone, or that of a letter such as `ß`, weighs more than that of a composed letter. */
const LOOSE_ACCENT = 0x10000;
const HANGUL_SYLLABLES = /[가-힣]+/g;
const OTHER_DIGIT = /(?!\d)\p{Nd}/u;

/** Two characters, of which the first is never the `\0` between the levels. */
function weight(value: number): string {
  return String.fromCharCode(1 + (value >> 15), value & 0x7fff);
}

/** `element` is a character or a contraction. */
function weigh(data: CollationData, element: string, ignorePunctuation: boolean): Weights {
  const { differences } = data;
  const place = data.contractions[element] ?? (element.isWellFormed() ? data.order.indexOf(element) : -1);
  const letterStart = differences.lastIndexOf("1", place);
  const [isAccented, ...letters] = data.expansions[letterStart] ?? [false, letterStart];
  if (place < 0 || letters.length === 0) {
    const code = element.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    refuse(`weir's \`localeCompare\` and \`Intl.Collator\` cannot sort U+${code}; compare with \`<\``);
  }

  const accentStart = Math.max(letterStart, differences.lastIndexOf("2", place));
  const caseStart = Math.max(accentStart, differences.lastIndexOf("3", place));
  if (accentStart < 0) return NO_WEIGHTS;
  if (letterStart < 0) {
    return { letters: "", accents: weight(LOOSE_ACCENT + accentStart), cases: weight(2 * (caseStart - accentStart)) };
  }

  const kept = ignorePunctuation ? letters.filter((letter) => letter > data.lastPunctuation) : letters;
  if (kept.length === 0) return NO_WEIGHTS;
  const rest = weight(0).repeat(kept.length - 1);
  return {
    letters: kept.map(weight).join(""),
    accents: weight(accentStart - letterStart + (isAccented ? LOOSE_ACCENT : 0)) + rest,
    // A ligature comes just after its letters.
    cases: weight(2 * (caseStart - accentStart) + (letters.length > 1 ? 1 : 0)) + rest,
  };
}

/** A number sorts where the digit 0 does: by its length, and then by its digits. */
function weighNumber(digits: string, zero: Weights): Weights {
  const significant = digits.replace(/^0+(?=\d)/, "");
  return { ...zero, letters: zero.letters + weight(significant.length) + significant };
}

/** Returns a function that makes, of a text, a key that `<` compares as the collator does. */
function keyMaker(data: CollationData, sensitivity: string, numeric: boolean, ignorePunctuation: boolean) {
  const elements = new RegExp([...(numeric ? ["\\d+"] : []), ...Object.keys(data.contractions), "."].join("|"), "gsu");
  const weightsOf = memoize((element: string): Weights => {
    if (numeric && OTHER_DIGIT.test(element)) refuse("weir's option `numeric` knows only the digits 0 to 9");
    if (numeric && /\d/.test(element)) return weighNumber(element, weigh(data, "0", false));
    return weigh(data, element, ignorePunctuation);
  });

  return memoize((text: string): string => {
    const normalized = text.normalize().replace(HANGUL_SYLLABLES, (syllables) => syllables.normalize("NFD"));
    let [letters, accents, cases] = ["", "", ""];
    for (const element of normalized.match(elements) ?? []) {
      const weights = weightsOf(element);
      letters += weights.letters;
      accents += weights.accents;
      cases += weights.cases;
    }
    if (sensitivity === "base") return letters;
    return sensitivity === "accent" ? `${letters}\0${accents}` : `${letters}\0${accents}\0${cases}`;
  });
}

export class Collator {
  readonly #resolved: Intl.ResolvedCollatorOptions;
  readonly #keyOf: (text: string) => string;

  constructor(locales?: unknown, options: object = {}) {
    const { tag, data } = findLocale(locales);
    const order = table<CollationData | null>(data.collation);
    if (!order) refuse(`weir cannot sort as the locale "${tag}" does; use another locale, or \`<\``);
    refuseOption(options, "usage", "sort");
    refuseOption(options, "collation", "default");
    refuseOption(options, "caseFirst");
    refuseOption(options, "sensitivity", ...SENSITIVITIES);
    const sensitivity = readOption(options, "sensitivity", SENSITIVITIES) ?? "variant";
    const numeric = readOption(options, "numeric", [true, false]) ?? false;
    const ignorePunctuation = readOption(options, "ignorePunctuation", [true, false]) ?? false;

    this.#keyOf = keyMaker(order, sensitivity, numeric, ignorePunctuation);
    const caseFirst = this.compare("A", "a") < 0 ? "upper" : "false";
    const collation = "default";
    this.#resolved = { locale: tag, usage: "sort", sensitivity, ignorePunctuation, collation, numeric, caseFirst };
  }

  /** It is bound, so that `names.sort(collator.compare)` works. */
  get compare(): (a: unknown, b: unknown) => number {
    return (a, b) => {
      const keyOfA = this.#keyOf(String(a));
      const keyOfB = this.#keyOf(String(b));
      return keyOfA < keyOfB ? -1 : Number(keyOfA > keyOfB);
    };
  }

  resolvedOptions(): Intl.ResolvedCollatorOptions {
    return { ...this.#resolved };
  }
}
