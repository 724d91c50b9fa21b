// Asks Node.js in which order a locale sorts characters. `src/platform/intl/collator.ts` reads it.

/** It sorts as nothing, and keeps its neighbours from sorting as one letter. */
const JOINER = "\u034f";
/** ICU sorts it after everything. */
const LAST = "\uffff";
/** A Hangul syllable is sorted by its parts. Some vowels of Thai and Lao are sorted after the letter that follows. */
const LEFT_OUT = /[\p{Cn}\p{Cs}\p{Co}\p{Logical_Order_Exception}\p{Script=Tibetan}가-힣]/u;
/** The letters that may sort as one when they stand together, as `ch` does in Czech. */
const LETTERS = [..."abcdefghijklmnopqrstuvwxyzžABCDEFGHIJKLMNOPQRSTUVWXYZŽ"];
const SCRIPTS = ["Latn", "Cyrl", "Grek", "Hans", "Hant", "Kore"];
/** No character sorts as more letters than this. */
const LONGEST_EXPANSION = 18;

/** @typedef {(a: string, b: string) => number} Compare */

/** The characters of Unicode's first two planes that normalized text can contain. */
function characters() {
  const all = Array.from({ length: 0x20000 }, (_, code) => String.fromCodePoint(code));
  return all.filter((character) => !LEFT_OUT.test(character) && character.normalize() === character);
}

/**
 * The sequences that sort as one letter, longest first. Each round tries those of the last with one more letter.
 * @param {Compare} compare
 * @returns {string[]}
 */
function findContractions(compare) {
  /** @type {string[]} */
  const found = [];
  for (let last = LETTERS; last.length > 0; found.unshift(...last)) {
    const element = new RegExp([...found, "."].join("|"), "g");
    const candidates = new Set(last.flatMap((text) => LETTERS.flatMap((letter) => [text + letter, letter + text])));
    last = [...candidates].filter((text) => compare(text, text.replace(element, `$&${JOINER}`)) !== 0);
  }
  return found;
}

/**
 * The letters that `element` sorts as, such as two of `s` for `ß`. There are none if they cannot be found.
 * @param {string} element
 * @param {string[]} letters in order
 * @param {Compare} compare
 * @returns {string[]}
 */
function expand(element, letters, compare) {
  /** @type {string[]} */
  const found = [];
  while (compare(found.join(JOINER), element) !== 0) {
    if (found.length === LONGEST_EXPANSION) return [];
    let [low, high] = [0, letters.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (compare([...found, letters[middle]].join(JOINER), element) <= 0) low = middle;
      else high = middle - 1;
    }
    found.push(letters[low] ?? "");
  }
  return found;
}

/**
 * Returns `null` for a locale whose order depends on more than one letter at a time.
 * @param {string} locale
 * @returns {import("../src/platform/intl/collator.ts").CollationData | null}
 */
export function collationData(locale) {
  const { language, script = "", region } = new Intl.Locale(locale).maximize();
  // Canadian French compares accents from the end of the word.
  if (!SCRIPTS.includes(script) || `${language}-${region}` === "fr-CA") return null;

  const byLetter = new Intl.Collator(locale, { sensitivity: "base" }).compare;
  const byAccent = new Intl.Collator(locale, { sensitivity: "accent" }).compare;
  const byCase = new Intl.Collator(locale).compare;
  const withoutPunctuation = new Intl.Collator(locale, { sensitivity: "base", ignorePunctuation: true }).compare;
  const contractions = findContractions(byCase);

  /** @type {import("../src/platform/intl/collator.ts").CollationData} */
  const data = { order: "", differences: "", lastPunctuation: 0, contractions: {}, expansions: {} };
  /** @type {Map<string, number>} */
  const letterPlaces = new Map();
  /** @type {Map<number, string>} */
  const expanding = new Map();
  let [previous, lastLetter] = ["", ""];
  for (const element of [...characters(), ...contractions].sort(byCase)) {
    const place = data.order.length;
    const level = [byLetter, byAccent, byCase].findIndex((compare) => compare(previous, element) !== 0) + 1;
    const isContraction = contractions.includes(element);
    if (isContraction) data.contractions[element] = place;
    data.order += isContraction ? LAST : element;
    data.differences = (data.differences + level).padEnd(data.order.length, "0");
    previous = element;
    if (level !== 1) continue;

    if (lastLetter && byLetter(element, lastLetter + JOINER + LAST) < 0) {
      expanding.set(place, element);
    } else {
      letterPlaces.set(element, place);
      lastLetter = element;
      if (withoutPunctuation(element, "") === 0) data.lastPunctuation = place;
    }
  }

  const letters = [...letterPlaces.keys()];
  for (const [place, element] of expanding) {
    const expansion = expand(element, letters, byLetter);
    const places = expansion.map((letter) => letterPlaces.get(letter) ?? 0);
    data.expansions[place] = [byAccent(element, expansion.join(JOINER)) !== 0, ...places];
  }
  return data;
}
