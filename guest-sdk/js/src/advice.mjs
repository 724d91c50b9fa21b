// What to use in place of the things of Node.js and browsers that a part lacks.

export const NO_NETWORK =
  "a part has no network; bring the data in through a topic and a join or a table, or `cx.settings`";
export const NO_TIMERS = "a part cannot wait; do the work before the function returns, or set one of `cx.timers`";
export const NO_FILES = "a part has no files; import the data as JSON, or use `cx.settings`";
export const NO_PROCESS = "a part has no process and no variables; use `cx.settings` in place of `process.env`";

/**
 * These globals stay undefined, since packages ask `typeof process` and the like to learn where they run.
 * @type {Record<string, string>}
 */
const ADVICE = {
  process: NO_PROCESS,
  Buffer: "use `Uint8Array` with `TextEncoder`, `toBase64` or `toHex`, or import `Buffer` from the package `buffer`",
  global: "use `globalThis`",
  __dirname: NO_FILES,
  __filename: NO_FILES,
  setImmediate: NO_TIMERS,
  Worker: "a part has no threads; call the function directly",
  XMLHttpRequest: NO_NETWORK,
  WebSocket: NO_NETWORK,
  WebAssembly: "a part cannot load WebAssembly; use a package in plain JavaScript",
};

/**
 * Adds advice to the text of a `ReferenceError`, which alone says what name was missing.
 * @param {string} text
 * @returns {string}
 */
export function withAdvice(text) {
  return text.replace(/ReferenceError: (\w+) is not defined/, (error, name) =>
    Object.hasOwn(ADVICE, name) ? `${error}: ${ADVICE[name]}` : error,
  );
}
