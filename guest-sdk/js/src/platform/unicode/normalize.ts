/** `String.prototype.normalize`, by Unicode's algorithm. `build/normalization.mjs` makes the tables. */

import { table } from "../archive.ts";

export interface NormalizationData {
  /** Each character's whole decomposition. */
  canonical: Record<string, string>;
  /** The same for the forms with `K`, where it differs. */
  compatible: Record<string, string>;
  /** The character that a pair becomes. */
  composed: Record<string, string>;
  /** The rank of each mark's combining class, from 1. */
  classes: Record<string, number>;
}

const FORMS = ["NFC", "NFD", "NFKC", "NFKD"];
/** Text that may change, with the character before it, to which it may join. No lower character ever changes. */
const UNSTABLE_RUN = /[^\xa0-\uffff]?[\xa0-\uffff]+/g;
/** A Hangul syllable has a first consonant, a vowel and perhaps a last consonant. These are the codes of index 0. */
const HANGUL = { syllable: 0xac00, first: 0x1100, vowel: 0x1161, last: 0x11a7 };
const HANGUL_COUNTS = { syllable: 11172, first: 19, vowel: 21, last: 28 };

const tables = (): NormalizationData => table("normalization");

function hangulIndex(character: string, kind: keyof typeof HANGUL): number | undefined {
  const index = character.charCodeAt(0) - HANGUL[kind];
  return index >= 0 && index < HANGUL_COUNTS[kind] ? index : undefined;
}

function decomposeHangul(character: string): string | undefined {
  const index = hangulIndex(character, "syllable");
  if (index === undefined) return undefined;
  const last = index % HANGUL_COUNTS.last;
  const pair = (index - last) / HANGUL_COUNTS.last;
  const vowel = pair % HANGUL_COUNTS.vowel;
  const start = String.fromCharCode(HANGUL.first + (pair - vowel) / HANGUL_COUNTS.vowel, HANGUL.vowel + vowel);
  return last ? start + String.fromCharCode(HANGUL.last + last) : start;
}

function composeHangul(start: string, next: string): string | undefined {
  const [first, vowel] = [hangulIndex(start, "first"), hangulIndex(next, "vowel")];
  if (first !== undefined && vowel !== undefined) {
    return String.fromCharCode(HANGUL.syllable + (first * HANGUL_COUNTS.vowel + vowel) * HANGUL_COUNTS.last);
  }
  const [syllable, last] = [hangulIndex(start, "syllable"), hangulIndex(next, "last")];
  const canTakeLast = syllable !== undefined && syllable % HANGUL_COUNTS.last === 0;
  return canTakeLast && last ? String.fromCharCode(HANGUL.syllable + syllable + last) : undefined;
}

/** Takes the characters apart, and puts each one's marks in order. */
function decompose(text: string, isCompatible: boolean): string[] {
  const { canonical, compatible, classes } = tables();
  const result: string[] = [];
  for (const character of text) {
    const parts = (isCompatible && compatible[character]) || canonical[character] || decomposeHangul(character);
    for (const part of parts ?? character) {
      const rank = classes[part];
      let place = result.length;
      while (rank && (classes[result[place - 1] ?? ""] ?? 0) > rank) place--;
      result.splice(place, 0, part);
    }
  }
  return result;
}

function compose(characters: string[]): string[] {
  const { composed, classes } = tables();
  const result: string[] = [];
  let startPlace = -1;
  let previousRank = 0;
  for (const character of characters) {
    const rank = classes[character] ?? 0;
    const start = result[startPlace];
    const isBlocked = startPlace < result.length - 1 && previousRank >= rank;
    const joined = start && !isBlocked && (composed[start + character] ?? composeHangul(start, character));
    if (joined) {
      result[startPlace] = joined;
      continue;
    }
    if (rank === 0) startPlace = result.length;
    previousRank = rank;
    result.push(character);
  }
  return result;
}

export function normalize(this: string, given: unknown = "NFC"): string {
  const form = String(given);
  if (!FORMS.includes(form)) throw new RangeError(`The normalization form should be one of ${FORMS.join(", ")}.`);
  return String(this).replace(UNSTABLE_RUN, (run) => {
    const parts = decompose(run, form.includes("K"));
    return (form.endsWith("C") ? compose(parts) : parts).join("");
  });
}
