/** The engine's own `JSON`, and the changes that make it keep integers that a double cannot hold. */

/** A reviver in an engine that tells it each value's text. */
type Reviver = (this: object, key: string, value: unknown, context: { source: string }) => unknown;

/** What the engine has, and TypeScript's library lacks. */
interface JsonWithSource {
  parse(text: string, reviver?: Reviver): unknown;
  rawJSON(text: string): unknown;
}

/**
 * `nativeParse` is `JSON.parse` as it was before `patchGlobalJson`.
 * `rawJSON` makes a value that is written exactly as the given text.
 */
export const { parse: nativeParse, rawJSON } = JSON as unknown as JsonWithSource;

/** An integer that is not safe has at least this many digits in a row. */
const MAYBE_UNSAFE_INTEGER = /\d{16}/;
const INTEGER = /^-?\d+$/;

/** Returns a `bigint` for an integer that a double cannot hold. Any other value is returned as it is. */
export function widenUnsafeInteger(value: unknown, source: string): unknown {
  const isUnsafeInteger = typeof value === "number" && !Number.isSafeInteger(value) && INTEGER.test(source);
  return isUnsafeInteger ? BigInt(source) : value;
}

/** Makes the global `JSON` read and write large integers exactly too, since programs copy values with it. */
export function patchGlobalJson(): void {
  Object.defineProperty(BigInt.prototype, "toJSON", { value: bigintToJson, writable: true, configurable: true });
  JSON.parse = parseWithBigints as typeof JSON.parse;
}

function bigintToJson(this: bigint): unknown {
  return rawJSON(String(this));
}

function parseWithBigints(text: string, reviver?: Reviver): unknown {
  if (!MAYBE_UNSAFE_INTEGER.test(text)) return nativeParse(text, reviver);
  return nativeParse(text, function (key, parsed, context) {
    const value = widenUnsafeInteger(parsed, context.source);
    return typeof reviver === "function" ? reviver.call(this, key, value, context) : value;
  });
}
