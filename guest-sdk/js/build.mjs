// Bundles a part with the SDK, and makes a component of it. `weir build` runs this:
//   node build.mjs ENTRY WORLD OUTPUT INPUTS
// INPUTS gets a JSON array of the files that the bundle was made from.

import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "@bytecodealliance/componentize-js";
import { build } from "esbuild";

const [entry = "", world = "", output = "", inputs = ""] = process.argv.slice(2);
const sdk = dirname(fileURLToPath(import.meta.url));
const interfaces = ["inputs", "outputs", "telemetry", ...(world === "stateful-part" ? ["state"] : [])];
const [exported, kind] = world === "aggregate-part" ? ["reducer", "reducer"] : ["processor", "stream"];

const contents = `
  ${interfaces.map((name) => `import * as ${name} from "weir:streams/${name}@1.0.0";`).join("\n")}
  import { exportsOf } from ${JSON.stringify(join(sdk, "src/run.ts"))};
  import part from ${JSON.stringify(`./${entry}`)};
  export const ${exported} = exportsOf(part, "${kind}", { ${interfaces} });`;

// esbuild has printed what is wrong.
const bundled = await build({
  stdin: { contents, resolveDir: process.cwd() },
  alias: { "weir-guest": join(sdk, "src/index.ts") },
  external: ["weir:*"],
  bundle: true,
  format: "esm",
  target: "es2022",
  sourcemap: "external",
  outfile: "part.js",
  write: false,
  metafile: true,
}).catch(() => process.exit(1));
await writeFile(inputs, JSON.stringify(Object.keys(bundled.metafile.inputs).filter((path) => path !== "<stdin>")));

const [map = "", code = ""] = [".map", ".js"].map(
  (end) => bundled.outputFiles.find((file) => file.path.endsWith(end))?.text,
);
const sources = new SourceMap(JSON.parse(map));
const lines = code.split("\n").map((line, number) => {
  const place = sources.findEntry(number, line.length);
  const isOwn = "originalSource" in place && !/\.weir\/|^<stdin>/.test(place.originalSource);
  return isOwn ? `${place.originalSource}:${place.originalLine + 1}` : null;
});

// As text, since componentize-js can read no folder under the WASI shim that it is pinned with.
const wit = join(sdk, "../../wit");
const witFiles = await Promise.all((await readdir(wit)).map((name) => readFile(join(wit, name), "utf8")));
const witWorld = `package weir:streams@1.0.0;${witFiles.join("\n").replace(/^(package |\s*\/\/\/).*$/gm, "")}`;

const folder = await mkdtemp(join(tmpdir(), "weir-"));
try {
  const sourcePath = join(folder, "part.js");
  await writeFile(sourcePath, `${code}\nconst weirLines = ${JSON.stringify(lines)};\n`);
  /** @type {object} */
  const options = { witWorld, worldName: world, disableFeatures: ["http", "fetch-event"] };
  await writeFile(output, (await componentize({ sourcePath, ...options })).component);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
} finally {
  await rm(folder, { recursive: true });
}
