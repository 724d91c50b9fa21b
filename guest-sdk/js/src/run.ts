/** Turns the host's batches into calls of a function of one message. `weir build` generates its caller. */

import { type Call, decoder, encoder, log, MessageContext } from "./context.ts";
import type { Batch, Host } from "./host.ts";
import { type Level, type Part, Reject } from "./index.ts";
import { Digits, extendJson } from "./json.ts";

/** For each line of the bundle, where it stands in the sources. */
declare const weirLines: (string | null)[];

// Before the author's modules load, since they may parse JSON too.
extendJson();

const LEVELS: Record<string, Level> = {
  trace: "finest",
  debug: "fine",
  log: "info",
  info: "info",
  warn: "warning",
  error: "severe",
};

/** With the author's own frames, at their places in the sources. */
function describe(thrown: unknown): string {
  if (!(thrown instanceof Error)) return show(thrown);
  const frames = (thrown.stack ?? "").split("\n").flatMap((frame) => {
    const [, name, line] = /^(.*)@.*part\.js:(\d+):\d+$/.exec(frame) ?? [];
    const place = weirLines[Number(line) - 1];
    return place ? [`at ${name?.replace(/[/<]+$/, "") || "function"} (${place})`] : [];
  });
  return [String(thrown), ...frames].join("\n");
}

function show(value: unknown): string {
  if (value instanceof Error) return describe(value);
  try {
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  } catch {
    return String(value);
  }
}

function texts({ text, ends }: Batch): string[] {
  return Array.from(ends, (end, index) => decoder.decode(text.subarray(ends[index - 1] ?? 0, end)));
}

function pack(values: string[]): Batch {
  const whole = values.join("");
  const text = encoder.encode(whole);
  const isAscii = text.length === whole.length;
  let end = 0;
  const ends = Uint32Array.from(values, (value) => {
    end += isAscii ? value.length : encoder.encode(value).length;
    return end;
  });
  return { text, ends };
}

/**
 * Whether a stream's function has returned what it should have emitted.
 * An arrow function returns things in passing too, as in `ok && cx.emit(order)` or `lines.map((l) => cx.emit(l))`.
 */
function isLost(result: unknown, emitted: object[]): boolean {
  if (!result) return false;
  const sent = new Set<unknown>(emitted);
  const isOutput = (own: unknown): boolean => (typeof own === "object" ? !sent.has(own) : sent.size === 0);
  return [result].flat(Infinity).some((own) => own && isOutput(own));
}

export function exportsOf(part: Part | undefined, kind: Part["kind"], host: Host): object {
  const settingsDigits = new Digits();
  let settings: unknown;
  let current: number | undefined;

  function start(given: string): void {
    // componentize-js turns a thrown string into the WIT's error.
    if (part?.kind !== kind) throw `its default export must be made with \`${kind}\` from weir-guest`;
    settings = settingsDigits.parse(given);
    for (const [method, level] of Object.entries(LEVELS)) {
      const write = (...values: unknown[]): void => log(host, current, level, values.map(show).join(" "));
      Object.assign(console, { [method]: write });
    }
  }

  function resultOf(message: unknown, state: unknown, cx: MessageContext): unknown {
    try {
      return part?.handle(message as never, state as never, cx as never);
    } catch (thrown) {
      if (kind === "reducer" && thrown instanceof Reject) return { _error: true, errors: thrown.errors };
      throw thrown;
    }
  }

  function handleOne(call: Call, input: number, text: string, state: string | undefined): void {
    try {
      const digits = new Digits(settingsDigits);
      const cx = new MessageContext(call, input, text, digits);
      const before = state && digits.parse(state);
      const result = resultOf(digits.parse(text), before, cx);
      if (result instanceof Promise) throw new TypeError("a part cannot be async, since it has nothing to wait for");
      if (kind === "reducer" && result != null) cx.emit(result);
      if (kind === "stream" && isLost(result, cx.emitted)) {
        throw new TypeError("a stream's function returns nothing; give each output to `cx.emit`");
      }
    } catch (thrown) {
      host.outputs.fail(input, describe(thrown));
    }
  }

  function handle(messages: Batch, states?: Batch): { values: Batch; inputs: Uint32Array } {
    const call: Call = { host, settings, values: [], inputs: [] };
    const before = states ? texts(states) : [];
    texts(messages).forEach((text, input) => {
      current = input;
      handleOne(call, input, text, before[input]);
    });
    current = undefined;
    return { values: pack(call.values), inputs: Uint32Array.from(call.inputs) };
  }

  return { start, process: handle, reduce: handle };
}
