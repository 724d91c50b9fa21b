/** The `cx` that a part's function gets with each message. `index.ts` documents its members. */

import { toBytes, toUnsigned } from "./convert.ts";
import type { Host } from "./host.ts";
import type { Attributes, Bytes, Context, EmitOptions, Header, Labels, Level, State, Table, Timers } from "./index.ts";
import type { ExactJson } from "./json/exact-json.ts";
import { log } from "./logging.ts";
import { record } from "./metrics.ts";
import { refuse } from "./refusal.ts";
import { stateFor } from "./state.ts";
import { tableFor } from "./tables.ts";
import { timersFor } from "./timers.ts";

const NO_HANDLER =
  "this part has no timers; give it `stateful: true`, export a function `onTimer`, and run `weir build`";

/** What the messages of one call from the host share. */
export interface Call {
  host: Host;
  settings: unknown;
  /** The JSON of the outputs so far. */
  values: string[];
  /** The index of the input that each output came from. */
  inputs: number[];
  /** The index of the message that is being handled. */
  currentInput: number | undefined;
}

/** The context of the message at one index of a call. */
export class MessageContext implements Context<unknown> {
  readonly text: string;
  /** The objects that were given to `emit`, and `null` for each tombstone. */
  readonly emitted: (object | null)[] = [];
  readonly #call: Call;
  readonly #input: number;
  readonly #json: ExactJson;

  constructor(call: Call, input: number, text: string, json: ExactJson) {
    this.text = text;
    this.#call = call;
    this.#input = input;
    this.#json = json;
  }

  /** Once the message is over, its index would stand for another message, or for none. */
  #ownInput(): number {
    if (this.#call.currentInput === this.#input) return this.#input;
    return refuse("this `cx` belongs to an earlier message; use the one that the function is given with each message");
  }

  get settings(): unknown {
    return this.#call.settings;
  }

  get key(): Uint8Array | undefined {
    return this.#call.host.inputs.key(this.#ownInput());
  }

  get headers(): Header[] {
    return this.#call.host.inputs.headers(this.#ownInput());
  }

  get timestamp(): number | undefined {
    const millis = this.#call.host.inputs.timestamp(this.#ownInput());
    return millis === undefined ? undefined : Number(millis);
  }

  get topic(): string {
    return this.#call.host.inputs.topic(this.#ownInput());
  }

  get partition(): number {
    return this.#call.host.inputs.partition(this.#ownInput());
  }

  get offset(): number {
    return Number(this.#call.host.inputs.offset(this.#ownInput()));
  }

  get now(): number {
    this.#ownInput();
    return Number(this.#call.host.clock.now());
  }

  get state(): State {
    const store = this.#call.host.state;
    if (!store) throw new Error("this part has no state; give it `stateful: true` and run `weir build`");
    return stateFor(store, () => this.#ownInput(), this.#json);
  }

  get timers(): Timers {
    const { timers } = this.#call.host;
    if (!timers) throw new Error(NO_HANDLER);
    return timersFor(timers, () => this.#ownInput(), this.#json);
  }

  table<Row>(name: string): Table<Row> {
    return tableFor(this.#call.host.tables, String(name), () => this.#ownInput(), this.#json);
  }

  emit(value: object, options?: EmitOptions): void {
    const output = this.#addOutput(value);
    if (options) this.#applyOptions(output, options);
  }

  emitTombstone(options?: EmitOptions): void {
    const output = this.#addOutput(null);
    this.#call.host.outputs.setTombstone(output);
    if (options) this.#applyOptions(output, options);
  }

  /** Returns the output's index. */
  #addOutput(value: object | null): number {
    const { values, inputs } = this.#call;
    const input = this.#ownInput();
    const json = this.#json.stringify(value);
    const output = values.length;
    values.push(json);
    inputs.push(input);
    this.emitted.push(value);
    return output;
  }

  #applyOptions(output: number, { route, key, headers, timestamp }: EmitOptions): void {
    const { outputs } = this.#call.host;
    if (route !== undefined) outputs.setRoute(output, route);
    if (key !== undefined) outputs.setKey(output, key === null ? undefined : toBytes(key));
    if (headers !== undefined) outputs.setHeaders(output, headers.map(toBinaryHeader));
    if (timestamp !== undefined) outputs.setTimestamp(output, BigInt(Math.trunc(timestamp)));
  }

  count(subpart: string, amount: number | bigint = 1): void {
    this.#call.host.telemetry.count(this.#ownInput(), subpart, toUnsigned(amount));
  }

  record(name: string, value: number | bigint | null | undefined, labels?: Labels): void {
    record(this.#call.host, this.#ownInput(), name, value, labels);
  }

  trace(subpart: string, payload?: object): void {
    const { telemetry } = this.#call.host;
    let text: string | undefined;
    try {
      if (payload !== undefined && telemetry.isTraced(this.#ownInput())) text = this.#json.stringify(payload);
    } catch (error) {
      // This does not fail the message, since its success must not depend on whether it was sampled.
      this.log("warning", `the payload of \`${subpart}\` is left out: ${error}`);
    }
    telemetry.trace(this.#ownInput(), subpart, text);
  }

  log(level: Level, text: string, attributes?: Attributes): void {
    log(this.#call.host, this.#ownInput(), level, String(text), attributes);
  }
}

function toBinaryHeader({ name, value }: Header<Bytes>): Header {
  const hasValue = value !== undefined && value !== null;
  return { name: toBytes(name), value: hasValue ? toBytes(value) : undefined };
}
