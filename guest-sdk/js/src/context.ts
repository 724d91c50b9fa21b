import type { Attribute, Host } from "./host.ts";
import type { Attributes, Bytes, Context, EmitOptions, Header, Level, State } from "./index.ts";
import type { Digits } from "./json.ts";

export const encoder = new TextEncoder();
export const decoder = new TextDecoder();

function bytes(given: Bytes): Uint8Array {
  // The bindings would take a number for no bytes at all.
  if (typeof given === "number" || typeof given === "bigint") throw new TypeError("give a number as `String(number)`");
  return typeof given === "string" ? encoder.encode(given) : given;
}

function attribute([name, val]: [string, Attributes[string]]): Attribute {
  if (typeof val === "boolean") return { name, value: { tag: "boolean", val } };
  if (typeof val !== "number" && typeof val !== "bigint") return { name, value: { tag: "text", val: String(val) } };
  if (Number.isSafeInteger(Number(val))) return { name, value: { tag: "integer", val: BigInt(val) } };
  return { name, value: typeof val === "number" ? { tag: "real", val } : { tag: "text", val: String(val) } };
}

export function log(host: Host, input: number | undefined, level: Level, text: string, more: Attributes = {}): void {
  if (host.telemetry.isLogged(level)) host.telemetry.log(input, level, text, Object.entries(more).map(attribute));
}

/** What the messages of one call share. */
export interface Call {
  host: Host;
  settings: unknown;
  /** The outputs so far, and the input of each. */
  values: string[];
  inputs: number[];
}

export class MessageContext implements Context<unknown> {
  readonly text: string;
  readonly emitted: object[] = [];
  readonly #call: Call;
  readonly #input: number;
  readonly #digits: Digits;

  constructor(call: Call, input: number, text: string, digits: Digits) {
    this.text = text;
    this.#call = call;
    this.#input = input;
    this.#digits = digits;
  }

  get settings(): unknown {
    return this.#call.settings;
  }

  get key(): Uint8Array | undefined {
    return this.#call.host.inputs.key(this.#input);
  }

  get headers(): Header[] {
    return this.#call.host.inputs.headers(this.#input);
  }

  get timestamp(): number | undefined {
    const millis = this.#call.host.inputs.timestamp(this.#input);
    return millis === undefined ? undefined : Number(millis);
  }

  get topic(): string {
    return this.#call.host.inputs.topic(this.#input);
  }

  get partition(): number {
    return this.#call.host.inputs.partition(this.#input);
  }

  get offset(): number {
    return Number(this.#call.host.inputs.offset(this.#input));
  }

  get state(): State {
    const [store, input, digits] = [this.#call.host.state, this.#input, this.#digits];
    if (!store) throw new Error("this part has no state; give it `stateful: true` and run `weir build`");
    const getBytes = (key: Bytes): Uint8Array | undefined => store.get(input, bytes(key));
    const setBytes = (key: Bytes, value: Bytes, lifetime?: number): void =>
      store.set(input, bytes(key), bytes(value), lifetime === undefined ? undefined : natural(Math.ceil(lifetime)));
    return {
      getBytes,
      setBytes,
      get: <Value>(key: Bytes): Value | undefined => {
        const stored = getBytes(key);
        return stored && (digits.parse(decoder.decode(stored)) as Value);
      },
      set: (key, value, lifetime) => setBytes(key, digits.stringify(value), lifetime),
      delete: (key) => store.delete(input, bytes(key)),
    };
  }

  emit(value: object, options?: EmitOptions): void {
    const { host, values, inputs } = this.#call;
    const output = values.push(this.#digits.stringify(value)) - 1;
    inputs.push(this.#input);
    this.emitted.push(value);
    if (!options) return;
    const { route, key, headers, timestamp } = options;
    const header = ({ name, value }: Header<Bytes>): Header => ({
      name: bytes(name),
      value: value == null ? undefined : bytes(value),
    });
    if (route !== undefined) host.outputs.setRoute(output, route);
    if (key !== undefined) host.outputs.setKey(output, key === null ? undefined : bytes(key));
    if (headers !== undefined) host.outputs.setHeaders(output, headers.map(header));
    if (timestamp !== undefined) host.outputs.setTimestamp(output, BigInt(Math.trunc(timestamp)));
  }

  count(subpart: string, amount: number | bigint = 1): void {
    this.#call.host.telemetry.count(this.#input, subpart, natural(amount));
  }

  trace(subpart: string, payload?: object): void {
    const { telemetry } = this.#call.host;
    let text: string | undefined;
    try {
      if (payload !== undefined && telemetry.isTraced(this.#input)) text = this.#digits.stringify(payload);
    } catch (error) {
      // Whether a message succeeds must not depend on whether it was sampled.
      this.log("warning", `the payload of \`${subpart}\` is left out: ${error}`);
    }
    telemetry.trace(this.#input, subpart, text);
  }

  log(level: Level, text: string, attributes?: Attributes): void {
    log(this.#call.host, this.#input, level, String(text), attributes);
  }
}

/** A negative one would wrap round on its way to the host. */
function natural(given: number | bigint): bigint {
  if (given < 0) throw new RangeError(`${given} is negative`);
  return BigInt(given);
}
