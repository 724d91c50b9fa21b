// Reads which locales a part asks for, and finds FormatJS's data for them.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGES_FOLDER } from "./libraries.mjs";

/** The first is the default. */
const ALWAYS = ["en-US", "en-GB"];
const PLAIN_TAG = /^[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-\d{3})?$/i;
const FORMATJS_CLASSES = ["NumberFormat", "PluralRules", "RelativeTimeFormat", "ListFormat", "DisplayNames"];

/**
 * @param {string} className
 * @param {string} tag
 */
function formatJsScript(className, tag) {
  return `@formatjs/intl-${className.toLowerCase()}/locale-data/${tag}.js`;
}

/**
 * @param {string} className
 * @param {string} tag
 */
function formatJsHas(className, tag) {
  return existsSync(join(PACKAGES_FOLDER, formatJsScript(className, tag)));
}

/**
 * The tags that mean the same as this one, longest first. Those of `de` are `de-Latn-DE`, `de-DE`, `de-Latn` and `de`.
 * There are none if no locale has the tag.
 * @param {unknown} tag
 * @returns {string[]}
 */
function synonyms(tag) {
  if (typeof tag !== "string" || !PLAIN_TAG.test(tag) || Intl.DateTimeFormat.supportedLocalesOf(tag).length === 0) {
    return [];
  }
  const { language, script, region, baseName } = new Intl.Locale(tag).maximize();
  const forms = [baseName, `${language}-${region}`, `${language}-${script}`, language];
  const alike = forms.filter((form) => new Intl.Locale(form).maximize().baseName === baseName);

  // A form with data of its own differs from the shorter ones, as `ar-EG` does from `ar` in its digits.
  const owners = alike.map((_, index) => alike.slice(index).find((form) => formatJsHas("NumberFormat", form)));
  const owner = owners[alike.findIndex((form) => form.toLowerCase() === tag.toLowerCase())];
  return alike.filter((_, index) => owner && owners[index] === owner);
}

/**
 * The locales to build in, each as its synonyms. They are English, and `weir.locales` of the part's package.json.
 * @returns {string[][]}
 */
export function wantedLocales() {
  const text = existsSync("package.json") ? new TextDecoder().decode(readFileSync("package.json")) : "{}";
  const manifest = JSON.parse(text);
  const { locales = [], ...others } = manifest.weir ?? {};
  if (!Array.isArray(locales) || Object.keys(others).length > 0) {
    throw new Error('package.json: "weir" must be like { "locales": ["de-DE", "fr"] }');
  }

  /** @type {Map<string | undefined, string[]>} */
  const byFullTag = new Map();
  for (const tag of [...ALWAYS, ...locales]) {
    const tags = synonyms(tag);
    if (tags.length === 0) {
      throw new Error(`package.json: there is no locale ${JSON.stringify(tag)}; give a tag such as "de" or "pt-BR"`);
    }
    byFullTag.set(tags[0], tags);
  }
  return [...byFullTag.values()];
}

/**
 * For each class of FormatJS, its tag for a locale and the script with the data.
 * @param {string[]} tags
 * @returns {Record<string, { tag: string, script: string }>}
 */
export function formatJsData(tags) {
  const { language } = new Intl.Locale(tags[0] ?? "");
  const entries = FORMATJS_CLASSES.map((className) => {
    // Plural rules belong to the language, with few exceptions.
    const candidates = className === "PluralRules" ? [...tags, language] : tags;
    const tag = candidates.find((candidate) => formatJsHas(className, candidate));
    if (!tag) throw new Error(`package.json: there is no data for Intl.${className} in the locale "${tags[0]}"`);
    return [className, { tag, script: formatJsScript(className, tag) }];
  });
  return Object.fromEntries(entries);
}
