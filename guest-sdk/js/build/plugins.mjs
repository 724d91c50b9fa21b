// What esbuild must know to bundle a part.

import { isBuiltin } from "node:module";
import { NO_FILES, NO_NETWORK, NO_PROCESS } from "../src/advice.mjs";

/** The namespace of the generated module, with which esbuild begins its name. */
export const DATA_NAMESPACE = "weir-data";

/**
 * What to use in place of some of Node.js's modules.
 * @type {Record<string, string>}
 */
const ADVICE = {
  fs: NO_FILES,
  http: NO_NETWORK,
  https: NO_NETWORK,
  net: NO_NETWORK,
  process: NO_PROCESS,
  crypto: "use the global `crypto` for random values, and a package such as `@noble/hashes` for hashes",
  buffer: 'use `Uint8Array`, or add the package `buffer` and import from "buffer"',
  url: "use the global `URL`",
};

/**
 * @param {string} contents
 * @returns {import("esbuild").Plugin}
 */
export function dataPlugin(contents) {
  return {
    name: "weir-data",
    setup(build) {
      build.onResolve({ filter: /^weir-data$/ }, ({ path }) => ({ path, namespace: DATA_NAMESPACE }));
      build.onLoad({ filter: /./, namespace: DATA_NAMESPACE }, () => ({ contents, resolveDir: process.cwd() }));
    },
  };
}

/**
 * Explains an import of one of Node.js's modules. esbuild's own advice is to build for Node.js.
 * @param {import("esbuild").Message} error
 * @returns {import("esbuild").Message}
 */
export function explainNodeImport(error) {
  const { lineText = "", column = 0, length = 0 } = error.location ?? {};
  const quoted = Buffer.from(lineText).subarray(column, column + length);
  const [, path = ""] = /^["'](.*)["']$/.exec(quoted.toString()) ?? [];
  if (!isBuiltin(path)) return error;
  const [name = ""] = path.replace("node:", "").split("/");
  const advice = ADVICE[name] ?? "use a package that also works in browsers";
  return { ...error, text: `"${path}" is a module of Node.js, in which a part does not run; ${advice}`, notes: [] };
}
