/** Turns the host's batches into calls of a function of one message. `weir build` generates its caller. */

import { type Call, decoder, encoder, log, MessageContext } from "./context.ts";
import type { Batch, Host } from "./host.ts";
import { type Level, type Part, Reject } from "./index.ts";
import { Digits } from "./json.ts";

/** For each line of the bundle, where it stands in the sources. */
declare const weirLines: (string | null)[];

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
    return typeof value === "object" ? new Digits().stringify(value) : String(value);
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

  function handleOne(call: Call, input: number, text: string, state: string | undefined): void {
    const digits = new Digits(settingsDigits);
    const cx = new MessageContext(call, input, text, digits);
    try {
      const before = state && digits.parse(state);
      const result = part?.handle(digits.parse(text) as never, before as never, cx as never);
      if (result instanceof Promise) throw new TypeError("a part cannot be async, since it has nothing to wait for");
      if (kind === "reducer" && result != null) cx.emit(result);
    } catch (thrown) {
      if (kind === "reducer" && thrown instanceof Reject) cx.emit({ _error: true, errors: thrown.errors });
      else host.outputs.fail(input, describe(thrown));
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
