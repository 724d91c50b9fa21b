// Generates the module `weir-data`, which `src/platform/data.d.ts` describes.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { collationData } from "./collation.mjs";
import { dateData } from "./dates.mjs";
import { libraries, scriptsOf } from "./libraries.mjs";
import { formatJsData, wantedLocales } from "./locales.mjs";
import { normalizationData } from "./normalization.mjs";
import { zoneData, zoneNames } from "./zones.mjs";

const FOLDER = dirname(fileURLToPath(import.meta.url));
/** The tables depend on these, on Node.js, and on packages whose change empties `node_modules`. */
const SOURCES = [
  "collation.mjs",
  "dates.mjs",
  "libraries.mjs",
  "normalization.mjs",
  "zones.mjs",
  "../src/platform/intl/date-options.mjs",
];

function cacheFolder() {
  const hash = createHash("sha256").update(JSON.stringify(process.versions));
  for (const source of SOURCES) hash.update(readFileSync(join(FOLDER, source)));
  return join(FOLDER, "../node_modules/.cache/weir", hash.digest("hex"));
}

/**
 * A table's JSON. It takes seconds to make, so it is kept for later builds.
 * @param {(locale: string) => unknown} make
 * @param {string} locale
 * @returns {string}
 */
function table(make, locale = "") {
  const file = join(cacheFolder(), `${make.name}-${locale}.json`);
  if (!existsSync(file)) {
    mkdirSync(dirname(file), { recursive: true });
    // Another build may be reading or writing it.
    writeFileSync(`${file}.${process.pid}`, JSON.stringify(make(locale)));
    renameSync(`${file}.${process.pid}`, file);
  }
  return readFileSync(file, "utf8");
}

/**
 * Many locales have the same table, which the archive then has once.
 * @param {Record<string, string>} entries
 * @returns {typeof import("weir-data").archive}
 */
function pack(entries) {
  /** @type {Map<string, [number, number]>} */
  const placesByText = new Map();
  /** @type {Record<string, [number, number]>} */
  const places = {};
  let size = 0;
  for (const [name, text] of Object.entries(entries)) {
    const place = placesByText.get(text) ?? [size, size + Buffer.byteLength(text)];
    placesByText.set(text, place);
    places[name] = place;
    size = Math.max(size, place[1]);
  }
  return { gzipped: gzipSync([...placesByText.keys()].join("")).toString("base64"), size, places };
}

/** @returns {string} */
export function dataModule() {
  const entries = { ...JSON.parse(table(libraries)), zones: table(zoneData), normalization: table(normalizationData) };
  const locales = wantedLocales().map((tags) => {
    const tag = tags.at(-1);
    const names = { dates: `${tag}/dates`, zoneNames: `${tag}/zone-names`, collation: `${tag}/collation` };
    entries[names.dates] = table(dateData, tag);
    entries[names.zoneNames] = table(zoneNames, tag);
    entries[names.collation] = table(collationData, tag);
    const formatJs = formatJsData(tags);
    Object.assign(entries, scriptsOf(Object.values(formatJs).map(({ script }) => script)));
    return { tags, ...names, formatJs };
  });
  return `export const locales = ${JSON.stringify(locales)}, archive = ${JSON.stringify(pack(entries))};`;
}
