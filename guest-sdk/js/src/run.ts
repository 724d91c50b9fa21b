/** Turns the host's batches into calls of a function of one message. `build.mjs` generates the code that calls this. */

import { joinBatch, splitBatch } from "./batch.ts";
import { type Call, MessageContext } from "./context.ts";
import { decoder } from "./convert.ts";
import { describe } from "./describe.ts";
import type { Batch, Host, HostTimer, Results } from "./host.ts";
import { type Part, Reject, type TimerHandler } from "./index.ts";
import { ExactJson } from "./json/exact-json.ts";
import { patchGlobalJson } from "./json/native.ts";
import { redirectConsole } from "./logging.ts";
import { current } from "./refusal.ts";
import { firedTimer } from "./timers.ts";

// This runs before the author's modules load, since they may parse JSON too.
patchGlobalJson();

/**
 * Makes the functions that the component exports.
 * `part` is the author's default export, and `kind` is what the manifest needs it to be.
 * `onTimer` is the author's export of that name, if the part is built with timers.
 */
export function exportsOf(
  part: Part | undefined,
  kind: Part["kind"],
  host: Host,
  onTimer?: TimerHandler<unknown, unknown>,
): object {
  const settingsJson = new ExactJson();
  let settings: unknown;
  /** The call that is being handled, for `console`. */
  let currentCall: Call | undefined;

  function start(settingsText: string): void {
    // componentize-js turns a thrown string into the WIT's error.
    if (part?.kind !== kind) throw `its default export must be made with \`${kind}\` from weir-guest`;
    if (host.timers && typeof onTimer !== "function") throw "its export `onTimer` must be a function";
    settings = settingsJson.parse(settingsText);
    redirectConsole(host, () => currentCall?.currentInput);
  }

  /** An input that fails does not stop the others. */
  function handleEach(texts: string[], handle: (json: ExactJson, cx: MessageContext, input: number) => void): Results {
    const call: Call = { host, settings, values: [], inputs: [], currentInput: undefined };
    currentCall = call;
    current.isInMessage = true;
    texts.forEach((text, input) => {
      call.currentInput = input;
      current.refusal = undefined;
      try {
        const json = new ExactJson(settingsJson);
        handle(json, new MessageContext(call, input, text, json), input);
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

  function process(messages: Batch): Results {
    return handleEach(splitBatch(messages), (json, cx) => {
      checkStreamResult(callPart(json.parse(cx.text), undefined, cx), cx);
    });
  }

  function fire(timers: HostTimer[]): Results {
    const payloads = timers.map(({ payload }) => decoder.decode(payload));
    return handleEach(payloads, (json, cx, input) => {
      const payload = cx.text === "" ? undefined : json.parse(cx.text);
      checkStreamResult(onTimer?.(firedTimer(timers[input] as HostTimer, payload), cx), cx);
    });
  }

  function reduce(commands: Batch, states: Batch): Results {
    const stateTexts = splitBatch(states);
    return handleEach(splitBatch(commands), (json, cx, input) => {
      const state = json.parse(stateTexts[input] as string);
      const result = callPart(json.parse(cx.text), state, cx);
      if (result) checkIsFinished(result);
      if (result !== undefined && result !== null) cx.emit(result);
    });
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

  return { start, process, fire, reduce };
}

/** Throws for what a stream's function or a timer handler must not return. */
function checkStreamResult(result: unknown, cx: MessageContext): void {
  if (result) checkIsFinished(result);
  if (hasUnemittedOutput(result, cx.emitted)) {
    throw new TypeError("a stream's function returns nothing; give each output to `cx.emit`");
  }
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
function hasUnemittedOutput(result: unknown, emitted: unknown[]): boolean {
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
