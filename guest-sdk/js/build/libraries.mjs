// Packs the libraries that a component runs only when a part needs them. `src/platform/archive.ts` runs them.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

export const PACKAGES_FOLDER = fileURLToPath(new URL("../node_modules", import.meta.url));

/** regexpu-core requires each of its files by name. */
const PROPERTIES = "regenerate-unicode-properties";
/** regexpu-core must share it with those files. */
const SHARED = ["regenerate"];
const LIBRARIES = [
  "regexpu-core",
  "@formatjs/intl-pluralrules",
  "@formatjs/intl-relativetimeformat",
  "@formatjs/intl-listformat",
  "@formatjs/intl-displaynames",
  "@formatjs/intl-segmenter",
];
const NUMBER_FORMAT = "@formatjs/intl-numberformat";

const OPTIONS = /** @type {const} */ ({
  write: false,
  bundle: true,
  minify: true,
  format: "cjs",
  // These literals become calls of `RegExp`, since `rewrite.mjs` does not see them.
  supported: { "regexp-unicode-property-escapes": false, "regexp-set-notation": false },
});

/**
 * By its name, each module as one CommonJS script.
 * @param {string[]} names
 * @param {string[]} external the modules that they require as they run
 * @returns {Record<string, string>}
 */
export function scriptsOf(names, external = []) {
  const { outputFiles } = buildSync({
    ...OPTIONS,
    absWorkingDir: PACKAGES_FOLDER,
    nodePaths: [PACKAGES_FOLDER],
    entryPoints: names.map((name, index) => ({ in: name, out: String(index) })),
    outdir: "scripts",
    external,
  });
  /** @param {number} index */
  const textOf = (index) => outputFiles.find(({ path }) => path.endsWith(`/${index}.js`))?.text ?? "";
  return Object.fromEntries(names.map((name, index) => [name, textOf(index)]));
}

/**
 * FormatJS's `NumberFormat` searches for the plural rules that best fit a locale such as `en-GB`, which needs
 * `Intl.Locale`. This one takes those of the locale's language.
 * @returns {string}
 */
function numberFormatScript() {
  const resolveDir = join(PACKAGES_FOLDER, NUMBER_FORMAT);
  const contents = readFileSync(join(resolveDir, "index.js"), "utf8").replace(
    'match([dataLocale], cardinalLocales, "en")',
    'match([dataLocale], cardinalLocales, "en", { algorithm: "lookup" })',
  );
  return buildSync({ ...OPTIONS, stdin: { contents, resolveDir } }).outputFiles[0]?.text ?? "";
}

/** @returns {Record<string, string>} */
export function libraries() {
  const files = readdirSync(join(PACKAGES_FOLDER, PROPERTIES), { recursive: true, encoding: "utf8" });
  const properties = files.filter((file) => file.includes("/")).map((file) => `${PROPERTIES}/${file}`);
  const others = scriptsOf([...LIBRARIES, ...properties.sort()], SHARED);
  return { ...scriptsOf(SHARED), ...others, [NUMBER_FORMAT]: numberFormatScript() };
}
