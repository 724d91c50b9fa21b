/** Converts an author's values into those that the WIT's bindings take. */

import type { Bytes } from "./index.ts";

export const encoder = new TextEncoder();
export const decoder = new TextDecoder();

export function toBytes(value: Bytes): Uint8Array {
  // The bindings would take a number for no bytes at all.
  if (typeof value === "number" || typeof value === "bigint") throw new TypeError("give a number as `String(number)`");
  return typeof value === "string" ? encoder.encode(value) : value;
}

/** Throws for a negative number, which would wrap round on its way to the host. */
export function toUnsigned(value: number | bigint): bigint {
  if (value < 0) throw new RangeError(`${value} is negative`);
  return BigInt(value);
}
