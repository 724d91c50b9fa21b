/** Compares the text of a JSON number with the double that it is read as. */

/** A double with no more digits than this may well be a constant, or the result of rounding. */
const ROUND_DIGITS = 15;
/** This many digits tell any two doubles apart. */
const FULL_DIGITS = 17;
const NUMBER_PARTS = /^(-?)(\d+)\.?(\d*)(?:[eE](.+))?$/;

/** Whether a program could easily have made this double by itself, as it could 1 or 0.25. */
export function isRound(value: number): boolean {
  return Number.isFinite(value) && Number(value.toPrecision(ROUND_DIGITS)) === value;
}

/**
 * Returns the number that `text` stands for, in canonical form, if the double `value` loses some of it.
 * Returns `undefined` if the text is only a spelling of the double.
 */
export function numberLostByDouble(value: number, text: string): string | undefined {
  if (text === String(value)) return undefined;
  const number = canonicalForm(text);
  if (!Number.isFinite(value)) return number;
  if (number === canonicalForm(String(value))) return undefined;
  // Some languages write every double with 17 digits, and so 0.1 as 0.10000000000000001.
  if (isRound(value) && number === canonicalForm(value.toPrecision(FULL_DIGITS))) return undefined;
  return number;
}

/** One text for all spellings of a number, such as `11e-1` for `1.10`. */
export function canonicalForm(text: string): string {
  const [, sign, whole = "", fraction = "", exponent = "0"] = NUMBER_PARTS.exec(text) ?? [];
  const digits = whole + fraction;

  let significantEnd = digits.length;
  while (digits[significantEnd - 1] === "0") significantEnd -= 1;
  if (significantEnd === 0) return "0";

  const significand = digits.slice(0, significantEnd).replace(/^0+/, "");
  const scale = BigInt(exponent) + BigInt(whole.length - significantEnd);
  return `${sign}${significand}e${scale}`;
}
