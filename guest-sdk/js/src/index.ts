/**
 * Write weir's parts in JavaScript or TypeScript. A part is the default export of `index.ts` or `index.js`:
 *
 * ```ts
 * export default stream<Order, Settings>((order, cx) => {
 *   cx.emit({ ...order, total: order.net * (1 + cx.settings.vat) });
 * });
 * ```
 *
 * An integer beyond `Number.MAX_SAFE_INTEGER` is read as a `bigint`. A decimal that is passed on unchanged keeps its
 * digits, even if a double cannot hold them, or else the message fails.
 */

/** How much a log record matters, least first. */
export type Level = "finest" | "finer" | "fine" | "config" | "info" | "warning" | "severe";

/** A JSON object. */
export type Message = Record<string, unknown>;

/** The named values on a log record. */
export type Attributes = Record<string, string | number | bigint | boolean>;

/** The labels of a metric. A number or a boolean becomes text, and `null` and `undefined` are empty. */
export type Labels = Record<string, string | number | bigint | boolean | null | undefined>;

/** Bytes, or text that is written as UTF-8. */
export type Bytes = Uint8Array | string;

/** A Kafka header. Names may repeat. */
export interface Header<Content = Uint8Array> {
  name: Content;
  value: Content | undefined;
}

/** How an output differs from its input. It keeps the input's key, headers and time unless they are given here. */
export interface EmitOptions {
  /** Sends the output to one of the part's `routes`, in place of the part's own stream. */
  route?: string;
  /** `null` removes the key. */
  key?: Bytes | null;
  headers?: Header<Bytes>[];
  /** Milliseconds since the epoch. */
  timestamp?: number;
}

/**
 * Keys and values that are private to the part and the message's partition.
 * Writes are dropped if the message fails.
 */
export interface State {
  /** Reads a value that was stored as JSON. */
  get<Value = unknown>(key: Bytes): Value | undefined;
  /** Stores a value as JSON. It expires after `lifetime` milliseconds, if that is given. */
  set(key: Bytes, value: unknown, lifetime?: number): void;
  /** Reads a value as it was stored. */
  getBytes(key: Bytes): Uint8Array | undefined;
  /** Stores bytes. They expire after `lifetime` milliseconds, if that is given. */
  setBytes(key: Bytes, value: Bytes, lifetime?: number): void;
  /** Removes a key, if it is there. */
  delete(key: Bytes): void;
  /** Works like `scanBytes`, for values that were stored as JSON. */
  scan<Value = unknown>(prefix: string, after?: string): Generator<[string, Value]>;
  scan<Value = unknown>(prefix: Uint8Array, after?: Uint8Array): Generator<[Uint8Array, Value]>;
  /**
   * Yields each key that starts with `prefix`, with its value, in the order of the keys' bytes.
   * With `after`, only greater keys count. The keys are text if the prefix is.
   * State may be written meanwhile, but a page that has been fetched stays as it was.
   */
  scanBytes(prefix: string, after?: string): Generator<[string, Uint8Array]>;
  scanBytes(prefix: Uint8Array, after?: Uint8Array): Generator<[Uint8Array, Uint8Array]>;
}

/** One of the tables that the part lists under `tables`. Reading any other fails the message. */
export interface Table<Row = Message> {
  /**
   * Returns the row as it is now, if there is one. The keys `null` and `undefined` have none.
   * Keys are compared as text, so `7`, `7n` and `"7"` find the same row.
   */
  get(key: unknown): Row | undefined;
}

/** What must reach a timer's time: the part's time, which follows the records, or the clock that `cx.now` gives. */
export type TimeBase = "record-time" | "clock";

/** What a timer has besides its name and its time. */
export interface TimerOptions {
  /** The handler gets it back. It has at most 4,096 bytes as JSON. */
  payload?: unknown;
  /** The default is `record-time`. */
  base?: TimeBase;
}

/** The timers under the message's key. What is set or cancelled is undone if the message fails. */
export interface Timers {
  /** Sets a timer, in place of any with this name. `time` is in milliseconds since the epoch. */
  set(name: string, time: number, options?: TimerOptions): void;
  /** Removes the timer with this name, if there is one. */
  cancel(name: string): void;
}

/** A timer whose time has come. Its key is `cx.key`. */
export interface Timer<Payload = unknown> {
  name: string;
  /** Milliseconds since the epoch. */
  time: number;
  /** What it was set with, or `undefined`. */
  payload: Payload;
  base: TimeBase;
}

/** A stateful stream may export one as `onTimer`. It may do all that the stream's function may. */
export type TimerHandler<Payload = unknown, Settings = Message> = (
  timer: Timer<Payload>,
  cx: Context<Settings>,
) => void;

/** A part's link to the host while it handles one message, or one timer. */
export interface Context<Settings = Message> {
  /** The part's `settings` from the manifest. */
  readonly settings: Settings;
  /** The message as JSON text. For a timer it is the payload's, or empty. */
  readonly text: string;
  /** The message's key. */
  readonly key: Uint8Array | undefined;
  /** The message's headers, in order. */
  readonly headers: Header[];
  /** The message's time, in milliseconds since the epoch. */
  readonly timestamp: number | undefined;
  /** The topic of the record that led to this message. */
  readonly topic: string;
  /** That record's partition. */
  readonly partition: number;
  /** That record's offset. */
  readonly offset: number;
  /** The host's clock, in milliseconds since the epoch. In `weir test` it is the script's. */
  readonly now: number;
  /** The part's state, which needs `stateful: true` in the manifest. */
  readonly state: State;
  /** The timers under the message's key, which need `stateful: true` and an exported function `onTimer`. */
  readonly timers: Timers;
  /** One of the tables that the part lists under `tables` in the manifest. */
  table<Row = Message>(name: string): Table<Row>;
  /** Adds an output. If the message then fails, none go out. */
  emit(value: object, options?: EmitOptions): void;
  /** Works like `emit`, and adds a record with no value. The message fails if that has no key. */
  emitTombstone(options?: EmitOptions): void;
  /** Adds to the counter of `<part>.<subpart>`, if the message succeeds. */
  count(subpart: string, amount?: number | bigint): void;
  /**
   * Adds to a counter or a histogram that the part declares in its `metrics`, if the message succeeds.
   * No mistake fails the message: the host leaves out and counts a bad value, and a name that is not declared.
   */
  record(name: string, value: number | bigint | null | undefined, labels?: Labels): void;
  /** Records a moment in the message's trace. The payload is written only if it is traced. */
  trace(subpart: string, payload?: object): void;
  /** Writes to the application's log, with the message's trace id. So does `console`. */
  log(level: Level, text: string, attributes?: Attributes): void;
}

/** What `weir build` expects as the default export. */
export interface Part {
  kind: "stream" | "reducer";
  handle(message: never, state: never, cx: never): unknown;
}

/**
 * Makes a function the guest of a stream part. An exception fails the message, and so does returning an output.
 * With `tombstones: deliver` in the manifest, a tombstone is the message `null`.
 */
export function stream<Input = Message, Settings = Message>(
  handle: (message: Input, cx: Context<Settings>) => void,
): Part {
  return { kind: "stream", handle: (message, _state, cx) => handle(message, cx) };
}

/**
 * Makes a function the reducer of an aggregate or a window. It returns the new state, or nothing to leave it.
 * A new aggregate instance's state has only `_id` and `_type`. A window gives it messages, and at first `{}`.
 */
export function reducer<Command = Message, Current = Message, Settings = Message>(
  handle: (command: Command, state: Current, cx: Context<Settings>) => Current | undefined,
): Part {
  return { kind: "reducer", handle };
}

/** A reducer's refusal of a command. `errors` goes into the reply under that name. */
export class Reject extends Error {
  readonly errors: unknown;

  constructor(errors: unknown) {
    super(`rejected: ${JSON.stringify(errors)}`);
    this.errors = errors;
  }
}
