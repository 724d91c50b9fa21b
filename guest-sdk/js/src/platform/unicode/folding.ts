/** Refuses the few matches in which a translated pattern would ignore case in another way than its original. */

import { refuse } from "../../refusal.ts";
import { define } from "../define.ts";

/** A back-reference or a word boundary. A translation cannot spell out the other cases for these. */
const COMPARES_LETTERS = /\\[1-9kbB]/;
/** Only the flags `u` and `v` know the other case of these: the Kelvin sign and its like, and some later scripts. */
const FOLDED_LETTERS = [
  /[\u017f\u03f4\u1e9e\u1f80-\u1ffc\u2126\u212a\u212b]/u,
  /[\u{10400}-\u{105bc}\u{10c80}-\u{10d85}\u{118a0}-\u{118df}\u{16e40}-\u{16ed3}\u{1e900}-\u{1e943}]/u,
];

/** `source` and `flags` are those of the original. */
export function guardFolding(translation: RegExp, source: string, flags: string): RegExp {
  if (flags.includes("i") && COMPARES_LETTERS.test(source)) define(translation, { exec });
  return translation;
}

function exec(this: RegExp, text: string): RegExpExecArray | null {
  if (FOLDED_LETTERS.some((letters) => letters.test(text))) {
    refuse("`\\b` and back-references cannot ignore the case of a letter in this text; leave out the flag `i` or `u`");
  }
  return RegExp.prototype.exec.call(this, text);
}
