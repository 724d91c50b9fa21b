// Bundles a part with the SDK, and makes a component of it. `weir build` runs this in the part's folder:
//   node build.mjs ENTRY WORLD OUTPUT INPUTS
// OUTPUT gets the component, and INPUTS a JSON array of the files that the bundle was made from.

import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "@bytecodealliance/componentize-js";
import { build, formatMessages } from "esbuild";
import { dataModule } from "./build/data.mjs";
import { DATA_NAMESPACE, dataPlugin, explainNodeImport } from "./build/plugins.mjs";
import { rewrite } from "./build/rewrite.mjs";
import { withAdvice } from "./src/advice.mjs";

const SDK_FOLDER = dirname(fileURLToPath(import.meta.url));
/** `src/describe.ts` knows the bundle's frames in a stack by this name. */
const BUNDLE_NAME = "part.js";
/** What esbuild calls the generated entry module. */
const GENERATED_MODULE = "<stdin>";

/** @satisfies {import("esbuild").BuildOptions} */
const BUNDLE_OPTIONS = {
  alias: { "weir-guest": join(SDK_FOLDER, "src/index.ts") },
  external: ["weir:*"],
  bundle: true,
  format: "esm",
  target: "es2022",
  // `rewrite` translates these literals, which is faster than leaving them to `new RegExp`.
  supported: { "regexp-set-notation": true },
  logLevel: "silent",
  outfile: BUNDLE_NAME,
  write: false,
  metafile: true,
};

/**
 * Whether a module of the bundle is the author's or in one of the author's packages.
 * @param {string} path
 * @returns {boolean}
 */
function isAuthors(path) {
  const isGenerated = path.startsWith(GENERATED_MODULE) || path.startsWith(`${DATA_NAMESPACE}:`);
  return !isGenerated && !resolve(path).startsWith(SDK_FOLDER + sep);
}

/**
 * The module that joins the WIT's imports and exports to the author's part.
 * @param {string} entry
 * @param {string} world
 * @returns {string}
 */
function entryModule(entry, world) {
  const interfaces = ["inputs", "outputs", "telemetry", "metrics", "tables", "clock"];
  const hasTimers = world === "timer-part";
  if (world === "stateful-part" || hasTimers) interfaces.push("state");
  if (hasTimers) interfaces.push("timers");
  const imports = interfaces.map((name) => `import * as ${name} from "weir:streams/${name}@1.1.0";`);

  const isReducer = world === "aggregate-part";
  const exportedInterfaces = [isReducer ? "reducer" : "processor"];
  if (hasTimers) exportedInterfaces.push("timerHandler");
  const handler = hasTimers ? "onTimer" : "";
  const kind = isReducer ? "reducer" : "stream";
  return `
  ${imports.join("\n")}
  import ${JSON.stringify(join(SDK_FOLDER, "src/platform/install.ts"))};
  import { exportsOf } from ${JSON.stringify(join(SDK_FOLDER, "src/run.ts"))};
  import part, { ${handler} } from ${JSON.stringify(`./${entry}`)};
  const functions = exportsOf(part, "${kind}", { ${interfaces.join(", ")} }, ${handler});
  ${exportedInterfaces.map((name) => `export const ${name} = functions;`).join("\n")}`;
}

/**
 * @param {import("esbuild").BuildFailure} failure
 * @returns {Promise<never>}
 */
async function explainFailure({ errors }) {
  const messages = await formatMessages(errors.map(explainNodeImport), { kind: "error" });
  throw new Error(messages.join("").trimEnd());
}

/**
 * Only a stateful part that exports `onTimer` is built for `timer-part`, since the host then keeps time for it.
 * @param {string} entry
 * @param {string} manifestWorld
 * @returns {Promise<string>}
 */
async function chooseWorld(entry, manifestWorld) {
  if (manifestWorld !== "stateful-part") return manifestWorld;
  // It is bundled, since the export may come through an `export *`.
  const { metafile } = await build({ ...BUNDLE_OPTIONS, entryPoints: [`./${entry}`] }).catch(explainFailure);
  const hasHandler = Object.values(metafile.outputs).some(({ exports }) => exports.includes("onTimer"));
  return hasHandler ? "timer-part" : manifestWorld;
}

/**
 * Bundles a module with all that it imports.
 * @param {string} contents
 * @returns {Promise<{ code: string, sourceMap: string, inputs: string[] }>}
 */
async function bundle(contents) {
  const { outputFiles, metafile, warnings } = await build({
    ...BUNDLE_OPTIONS,
    stdin: { contents, resolveDir: process.cwd() },
    plugins: [dataPlugin(dataModule())],
    sourcemap: "external",
  }).catch(explainFailure);
  process.stderr.write((await formatMessages(warnings, { kind: "warning" })).join(""));
  return {
    code: outputFiles.find((file) => file.path.endsWith(".js"))?.text ?? "",
    sourceMap: outputFiles.find((file) => file.path.endsWith(".map"))?.text ?? "",
    inputs: Object.keys(metafile.inputs).filter(isAuthors),
  };
}

/**
 * By the index of each line of the bundle that is the author's, its `file:line` in the sources.
 * @param {string} code
 * @param {string} sourceMapJson
 * @returns {Record<number, string>}
 */
function sourceLocations(code, sourceMapJson) {
  const sourceMap = new SourceMap(JSON.parse(sourceMapJson));
  const entries = code.split("\n").flatMap((line, lineIndex) => {
    const mapping = sourceMap.findEntry(lineIndex, line.length);
    if (!("originalSource" in mapping)) return [];
    const file = mapping.originalSource;
    return isAuthors(file) ? [[lineIndex, `${file}:${mapping.originalLine + 1}`]] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * The whole WIT as one text, since componentize-js can read no folder under the WASI shim that it is pinned with.
 * @returns {Promise<string>}
 */
async function readWit() {
  const folder = join(SDK_FOLDER, "../../wit");
  const names = await readdir(folder);
  const files = await Promise.all(names.map((name) => readFile(join(folder, name), "utf8")));
  // One text may name its package only once. The doc comments go too, since some belong to those lines.
  const definitions = files.join("\n").replace(/^(package |\s*\/\/\/).*$/gm, "");
  return `package weir:streams@1.1.0;${definitions}`;
}

const [entry = "", manifestWorld = "", outputPath = "", inputsPath = ""] = process.argv.slice(2);

const temporaryFolder = await mkdtemp(join(tmpdir(), "weir-"));
try {
  const world = await chooseWorld(entry, manifestWorld);
  const { code, sourceMap, inputs } = await bundle(entryModule(entry, world));
  await writeFile(inputsPath, JSON.stringify(inputs));
  const source = `${rewrite(code)}\nconst weirLines = ${JSON.stringify(sourceLocations(code, sourceMap))};\n`;
  const witWorld = await readWit();

  const sourcePath = join(temporaryFolder, BUNDLE_NAME);
  await writeFile(sourcePath, source);
  /** @type {object} */
  const options = { witWorld, worldName: world, disableFeatures: ["http", "fetch-event"] };
  const { component } = await componentize({ sourcePath, ...options });
  await writeFile(outputPath, component);
} catch (error) {
  console.error(error instanceof Error ? withAdvice(error.message) : error);
  process.exitCode = 1;
} finally {
  await rm(temporaryFolder, { recursive: true });
}
