/** The WIT's imports, as componentize-js presents them. */

import type { Header, Level, TimeBase } from "./index.ts";

/** JSON objects as UTF-8, end to end. `ends` has the offset just past each. */
export interface Batch {
  text: Uint8Array;
  ends: Uint32Array;
}

/** What a call returns: its outputs, and the index of the input that each came from. */
export interface Results {
  values: Batch;
  inputs: Uint32Array;
}

/** The WIT's variant `attribute-value`. */
export type AttributeValue =
  | { tag: "text"; val: string }
  | { tag: "integer"; val: bigint }
  | { tag: "real"; val: number }
  | { tag: "boolean"; val: boolean };

/** A named value on a log record. */
export interface Attribute {
  name: string;
  value: AttributeValue;
}

/** One of a metric's labels, with its value. */
export interface Label {
  name: string;
  value: string;
}

/** The WIT's interface `state`. */
export interface StateImports {
  get(input: number, key: Uint8Array): Uint8Array | undefined;
  set(input: number, key: Uint8Array, value: Uint8Array, lifetime: bigint | undefined): void;
  delete(input: number, key: Uint8Array): void;
  scan(input: number, prefix: Uint8Array, after: Uint8Array | undefined, limit: number): Page;
}

/** One step of a scan. Without `next`, the scan is complete. */
export interface Page {
  entries: { key: Uint8Array; value: Uint8Array }[];
  next?: Uint8Array | undefined;
}

/** The WIT's record `timer`. */
export interface HostTimer {
  name: string;
  base: TimeBase;
  time: bigint;
  payload: Uint8Array;
}

/** The WIT's interface `timers`. */
export interface TimerImports {
  set(input: number, timer: HostTimer): void;
  cancel(input: number, name: string): void;
}

/** The interfaces that a part imports. */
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
    setTombstone(output: number): void;
  };
  telemetry: {
    count(input: number, subpart: string, amount: bigint): void;
    trace(input: number, subpart: string, payload: string | undefined): void;
    isTraced(input: number): boolean;
    log(input: number | undefined, level: Level, message: string, attributes: Attribute[]): void;
    isLogged(level: Level): boolean;
  };
  metrics: {
    record(input: number, name: string, value: number, labels: Label[]): void;
  };
  tables: {
    get(input: number, table: string, key: Uint8Array): Uint8Array | undefined;
  };
  clock: {
    now(): bigint;
  };
  /** Only a stateful part is built with it. */
  state?: StateImports;
  /** Only a stateful part that exports `onTimer` is built with it. */
  timers?: TimerImports;
}
