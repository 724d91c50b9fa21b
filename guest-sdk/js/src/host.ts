/** The WIT's imports, as componentize-js presents them. */

import type { Header, Level } from "./index.ts";

export interface Batch {
  text: Uint8Array;
  ends: Uint32Array;
}

export interface Attribute {
  name: string;
  value: { tag: "text" | "integer" | "real" | "boolean"; val: string | bigint | number | boolean };
}

export interface Host {
  inputs: {
    key(input: number): Uint8Array | undefined;
    headers(input: number): Header[];
    timestamp(input: number): bigint | undefined;
    topic(input: number): string;
    partition(input: number): number;
    offset(input: number): bigint;
  };
  outputs: {
    fail(input: number, reason: string): void;
    setRoute(output: number, route: string): void;
    setKey(output: number, key: Uint8Array | undefined): void;
    setHeaders(output: number, headers: Header[]): void;
    setTimestamp(output: number, timestamp: bigint): void;
  };
  telemetry: {
    count(input: number, subpart: string, amount: bigint): void;
    trace(input: number, subpart: string, payload: string | undefined): void;
    isTraced(input: number): boolean;
    log(input: number | undefined, level: Level, message: string, attributes: Attribute[]): void;
    isLogged(level: Level): boolean;
  };
  /** Only a stateful part is built with it. */
  state?: {
    get(input: number, key: Uint8Array): Uint8Array | undefined;
    set(input: number, key: Uint8Array, value: Uint8Array, lifetime: bigint | undefined): void;
    delete(input: number, key: Uint8Array): void;
  };
}
