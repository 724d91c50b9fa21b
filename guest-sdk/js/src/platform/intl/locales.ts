/** Chooses among the locales that were built in. It never takes one locale for another. */

import { type LocaleData, locales } from "weir-data";
import { refuse } from "../../refusal.ts";

export interface Locale {
  tag: string;
  data: LocaleData;
}

const DEFAULT: Locale = { tag: "en-US", data: locales[0] };
/** Programs pass these to ask for the default. */
const DEFAULT_TAGS = ["default", "und"];
const WELL_FORMED = /^(?:[a-z]{2,3}|[a-z]{5,8})(?:-[a-z\d]{1,8})*$/i;

const BY_LOWER_CASE_TAG = new Map<string, Locale>(
  locales.flatMap((data) => data.tags.map((tag) => [tag.toLowerCase(), { tag, data }] as const)),
);

function listOf(requested: unknown): string[] {
  if (requested === undefined) return [];
  const tags = typeof requested === "string" ? [requested] : Array.from(requested as unknown[], String);
  if (!tags.every((tag) => WELL_FORMED.test(tag))) throw new RangeError("Incorrect locale information provided");
  return tags;
}

/** The first tag that was asked for, whether or not it was built in. */
export function firstTag(requested: unknown): string {
  return listOf(requested).find((tag) => !DEFAULT_TAGS.includes(tag)) ?? DEFAULT.tag;
}

/** `requested` is the argument `locales` of a function of `Intl`. */
export function findLocale(requested: unknown): Locale {
  const tag = firstTag(requested);
  const locale = BY_LOWER_CASE_TAG.get(tag.toLowerCase());
  if (locale) return locale;
  if (/-u-/i.test(tag)) refuse(`weir has no locale extensions, as in "${tag}"; use options, such as \`hourCycle\``);
  const entry = `"weir": { "locales": ["${tag}"] }`;
  refuse(`the locale "${tag}" is not built in; put ${entry} in the part's package.json, and run \`weir build\``);
}

export function supportedLocalesOf(requested: unknown): string[] {
  return [...new Set(listOf(requested).flatMap((tag) => BY_LOWER_CASE_TAG.get(tag.toLowerCase())?.tag ?? []))];
}

/** Writes each tag as `zh-Hant-TW` is written. It does not replace an outdated tag. */
export function withUsualCase(requested: unknown): string[] {
  return listOf(requested).map((tag) =>
    tag
      .toLowerCase()
      .replace(/-[a-z]{2}\b/, (region) => region.toUpperCase())
      .replace(/-[a-z](?=[a-z]{3}\b)/, (initial) => initial.toUpperCase()),
  );
}

/** Only the tags that were built in are known to be canonical. */
export function getCanonicalLocales(requested: unknown): string[] {
  return [...new Set(listOf(requested).map((tag) => findLocale(tag).tag))];
}
