/** The changes of case that depend on the neighbours of a letter or on the language. The engine has the others. */

import { refuse } from "../../refusal.ts";
import { firstTag } from "../intl/locales.ts";

const { toLowerCase: engineLowerCase, includes } = String.prototype;

/** The letter Σ at the end of a word. */
const FINAL_SIGMA = /Σ(?<=(?!\p{CI})\p{Cased}\p{CI}*Σ)(?!\p{CI}*(?!\p{CI})\p{Cased})/gu;
/** The languages that have an `i` with and without a dot. */
const TURKIC = ["tr", "az"];
/** By language, the text for which it has rules of its own that weir lacks. */
const UNKNOWN_LOWER_CASE = new Map([["lt", /[ÌÍĨ]|[IJĮ]\p{M}/u]]);
const UNKNOWN_UPPER_CASE = new Map([
  ["lt", /\u0307/],
  ["el", /\p{Script=Greek}/u],
  ["hy", /և/],
]);

export function toLowerCase(this: string): string {
  return engineLowerCase.call(includes.call(this, "Σ") ? String(this).replace(FINAL_SIGMA, "ς") : this);
}

/** Refuses the text if `unknown` has it for the language. */
function languageFor(text: string, locales: unknown, unknown: Map<string, RegExp>): string {
  const [language = ""] = firstTag(locales).toLowerCase().split("-");
  if (unknown.get(language)?.test(text)) {
    refuse(`weir lacks the rules of the locale "${language}" for case; use \`toLowerCase\` or \`toUpperCase\``);
  }
  return language;
}

export function toLocaleLowerCase(this: string, locales?: unknown): string {
  const text = String(this);
  const isTurkic = TURKIC.includes(languageFor(text, locales, UNKNOWN_LOWER_CASE));
  return (isTurkic ? text.replace(/İ|I\u0307/g, "i").replaceAll("I", "ı") : text).toLowerCase();
}

export function toLocaleUpperCase(this: string, locales?: unknown): string {
  const text = String(this);
  const isTurkic = TURKIC.includes(languageFor(text, locales, UNKNOWN_UPPER_CASE));
  return (isTurkic ? text.replaceAll("i", "İ") : text).toUpperCase();
}
