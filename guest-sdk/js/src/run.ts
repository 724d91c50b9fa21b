/** Turns the host's batches into calls of a function of one message. `build.mjs` generates the code that calls this. */

import { joinBatch, splitBatch } from "./batch.ts";
import { type Call, MessageContext } from "./context.ts";
import { describe } from "./describe.ts";
import type { Batch, Host, Results } from "./host.ts";
import { type Part, Reject } from "./index.ts";
import { ExactJson } from "./json/exact-json.ts";
import { patchGlobalJson } from "./json/native.ts";
import { redirectConsole } from "./logging.ts";
import { current } from "./refusal.ts";

// This runs before the author's modules load, since they may parse JSON too.
patchGlobalJson();

/**
 * Makes the functions that the component exports.
 * `part` is the author's default export, and `kind` is what the manifest needs it to be.
 */
export function exportsOf(part: Part | undefined, kind: Part["kind"], host: Host): object {
  const settingsJson = new ExactJson();
  let settings: unknown;
  /** The call that is being handled, for `console`. */
  let currentCall: Call | undefined;

  function start(settingsText: string): void {
    // componentize-js turns a thrown string into the WIT's error.
    if (part?.kind !== kind) throw `its default export must be made with \`${kind}\` from weir-guest`;
    settings = settingsJson.parse(settingsText);
    redirectConsole(host, () => currentCall?.currentInput);
  }

  /** Only a reducer gets `states`. A message that fails does not stop the others. */
  function handleBatch(messages: Batch, states?: Batch): Results {
    const call: Call = { host, settings, values: [], inputs: [], currentInput: undefined };
    currentCall = call;
    const stateTexts = states ? splitBatch(states) : [];
    current.isInMessage = true;
    splitBatch(messages).forEach((text, input) => {
      call.currentInput = input;
      current.refusal = undefined;
      try {
        handleMessage(call, input, text, stateTexts[input]);
        if (current.refusal) throw current.refusal;
      } catch (thrown) {
        host.outputs.fail(input, describe(current.refusal ?? thrown));
      }
    });
    current.isInMessage = false;
    call.currentInput = undefined;
    currentCall = undefined;
    return { values: joinBatch(call.values), inputs: Uint32Array.from(call.inputs) };
  }

  function handleMessage(call: Call, input: number, text: string, stateText: string | undefined): void {
    const json = new ExactJson(settingsJson);
    const cx = new MessageContext(call, input, text, json);
    const state = stateText ? json.parse(stateText) : undefined;
    const result = callPart(json.parse(text), state, cx);

    if (result) checkIsFinished(result);
    if (kind === "reducer") {
      if (result !== undefined && result !== null) cx.emit(result);
    } else if (hasUnemittedOutput(result, cx.emitted)) {
      throw new TypeError("a stream's function returns nothing; give each output to `cx.emit`");
    }
  }

  /** Returns what the author's function does. A reducer's rejection becomes the output by which the host knows one. */
  function callPart(message: unknown, state: unknown, cx: MessageContext): unknown {
    try {
      return part?.handle(message as never, state as never, cx as never);
    } catch (thrown) {
      if (kind === "reducer" && thrown instanceof Reject) return { _error: true, errors: thrown.errors };
      throw thrown;
    }
  }

  return { start, process: handleBatch, reduce: handleBatch };
}

/** Throws for a result that stands for work still to be done. */
function checkIsFinished(result: unknown): void {
  if (result instanceof Promise) throw new TypeError("a part cannot be async, since it has nothing to wait for");
  if (/Generator\]$/.test(Object.prototype.toString.call(result))) {
    throw new TypeError("a part cannot be a generator; use a plain function, and give each output to `cx.emit`");
  }
}

/**
 * Whether a stream's function has returned something that it should have emitted.
 *
 * Not every result is a mistake. An arrow function returns things in passing, as in `ok && cx.emit(order)` or
 * `lines.map((line) => cx.emit(line))`.
 */
function hasUnemittedOutput(result: unknown, emitted: object[]): boolean {
  if (!result) return false;
  const emittedSet = new Set<unknown>(emitted);
  for (const value of [result].flat(Infinity)) {
    if (!value) continue;
    // A string or `true` looks like an attempt at an output or a filter, unless the function did emit something.
    const isUnemitted = typeof value === "object" ? !emittedSet.has(value) : emittedSet.size === 0;
    if (isUnemitted) return true;
  }
  return false;
}
