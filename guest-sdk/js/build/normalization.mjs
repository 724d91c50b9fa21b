// Asks Node.js how Unicode's characters come apart and join. `src/platform/unicode/normalize.ts` reads it.

/** No later character has a decomposition or a combining class. */
const END = 0x30000;
/** These come apart by arithmetic. */
const HANGUL_SYLLABLE = /[가-힣]/;
/** The only mark of the highest combining class. */
const LAST_MARK = "\u0345";

/**
 * Whether normalization puts the mark `b` before `a`.
 * @param {string} a
 * @param {string} b
 */
function swaps(a, b) {
  return (a + b).normalize("NFD") !== a + b;
}

/** @returns {import("../src/platform/unicode/normalize.ts").NormalizationData} */
export function normalizationData() {
  /** @type {import("../src/platform/unicode/normalize.ts").NormalizationData} */
  const data = { canonical: {}, compatible: {}, composed: {}, classes: {} };
  const marks = [LAST_MARK];
  for (let code = 0; code < END; code++) {
    const character = String.fromCodePoint(code);
    if (HANGUL_SYLLABLE.test(character)) continue;
    const canonical = character.normalize("NFD");
    const compatible = character.normalize("NFKD");
    if (compatible !== canonical) data.compatible[character] = compatible;
    if (canonical === character) {
      if (swaps(LAST_MARK, character)) marks.push(character);
      continue;
    }
    data.canonical[character] = canonical;
    if (character.normalize("NFC") === character) {
      const parts = [...canonical];
      const last = parts.pop();
      data.composed[parts.join("").normalize("NFC") + last] = character;
    }
  }

  // Only the order of the combining classes matters, and not their numbers.
  marks.sort((a, b) => Number(swaps(a, b)) - Number(swaps(b, a)));
  let rank = 1;
  marks.forEach((mark, index) => {
    if (swaps(mark, marks[index - 1] ?? mark)) rank++;
    data.classes[mark] = rank;
  });
  return data;
}
