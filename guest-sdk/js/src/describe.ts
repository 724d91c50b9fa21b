/** Turns exceptions and other values into text, for the log and for a message's error. */

import { withAdvice } from "./advice.mjs";

/**
 * By the index of each line of the bundle that is the author's, its `file:line` in the sources.
 * `build.mjs` appends it to the bundle.
 */
declare const weirLines: Record<number, string>;

/** A line of a stack as SpiderMonkey writes it: `function@path/part.js:line:column`. */
const BUNDLE_FRAME = /^(.*)@.*part\.js:(\d+):\d+$/;
/** SpiderMonkey names a function with no name after the one around it, with such a suffix. */
const ANONYMOUS_SUFFIX = /[/<]+$/;

export function describe(value: unknown): string {
  if (value instanceof Error) return describeError(value);
  try {
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  } catch {
    // An object that contains itself has no JSON.
    return String(value);
  }
}

/** The error's text, and then the frames of its stack that are in the author's sources. */
function describeError(error: Error): string {
  const lines = [error instanceof ReferenceError ? withAdvice(String(error)) : String(error)];
  for (const frame of (error.stack ?? "").split("\n")) {
    const [, name, bundleLine] = BUNDLE_FRAME.exec(frame) ?? [];
    const location = weirLines[Number(bundleLine) - 1];
    if (!location) continue;
    const functionName = name?.replace(ANONYMOUS_SUFFIX, "") || "function";
    lines.push(`at ${functionName} (${location})`);
  }
  return lines.join("\n");
}
