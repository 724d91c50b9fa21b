/** The `cx.state` of a stateful part. */

import { decoder, toBytes, toUnsigned } from "./convert.ts";
import type { StateImports } from "./host.ts";
import type { Bytes, State } from "./index.ts";
import type { ExactJson } from "./json/exact-json.ts";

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

  return {
    getBytes,
    setBytes,
    get<Value>(key: Bytes): Value | undefined {
      const stored = getBytes(key);
      if (stored === undefined) return undefined;
      return json.parse(decoder.decode(stored)) as Value;
    },
    set: (key, value, lifetime) => setBytes(key, json.stringify(value), lifetime),
    delete: (key) => store.delete(input(), toBytes(key)),
  };
}
