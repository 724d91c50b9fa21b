/** The `cx.state` of a stateful part. */

import { decoder, toBytes, toUnsigned } from "./convert.ts";
import type { StateImports } from "./host.ts";
import type { Bytes, State } from "./index.ts";
import type { ExactJson } from "./json/exact-json.ts";

/** A scan that ends early has read at most this many entries in vain. */
const PAGE_ENTRIES = 100;
/** The text of a key must stand for the same bytes when it is given back. */
const keyDecoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The methods use no `this`, so an author may take them out of the object. */
export function stateFor(store: StateImports, input: () => number, json: ExactJson): State {
  function getBytes(key: Bytes): Uint8Array | undefined {
    return store.get(input(), toBytes(key));
  }

  function setBytes(key: Bytes, value: Bytes, lifetime?: number): void {
    const keyBytes = toBytes(key);
    const valueBytes = toBytes(value);
    const millis = lifetime === undefined ? undefined : toUnsigned(Math.ceil(lifetime));
    store.set(input(), keyBytes, valueBytes, millis);
  }

  function* scanBytes(prefix: Bytes, after?: Bytes): Generator<[Bytes, Uint8Array]> {
    let lastKey = after === undefined ? undefined : toBytes(after);
    do {
      const { entries, next } = store.scan(input(), toBytes(prefix), lastKey, PAGE_ENTRIES);
      for (const { key, value } of entries) yield [typeof prefix === "string" ? keyDecoder.decode(key) : key, value];
      lastKey = next;
    } while (lastKey !== undefined);
  }

  function* scan(prefix: Bytes, after?: Bytes): Generator<[Bytes, unknown]> {
    for (const [key, stored] of scanBytes(prefix, after)) yield [key, json.parse(decoder.decode(stored))];
  }

  return {
    getBytes,
    setBytes,
    scanBytes: scanBytes as State["scanBytes"],
    scan: scan as State["scan"],
    get<Value>(key: Bytes): Value | undefined {
      const stored = getBytes(key);
      if (stored === undefined) return undefined;
      return json.parse(decoder.decode(stored)) as Value;
    },
    set: (key, value, lifetime) => setBytes(key, json.stringify(value), lifetime),
    delete: (key) => store.delete(input(), toBytes(key)),
  };
}
