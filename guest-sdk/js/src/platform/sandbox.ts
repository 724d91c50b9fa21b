/** Refuses what a sandbox cannot do, and what would happen only after its message is over. */

import { NO_NETWORK, NO_TIMERS } from "../advice.mjs";
import { current, noteRefusal, refuse } from "../refusal.ts";
import { define } from "./define.ts";

/** Why each global function cannot be used, and what can. */
const REFUSED_GLOBALS = { fetch: NO_NETWORK, setTimeout: NO_TIMERS, setInterval: NO_TIMERS };

const NO_ASYNC =
  "a message cannot use `async`, a promise, `queueMicrotask` or `import()`, since it is over when its function " +
  "returns; use plain functions, and import at the top of the file";

/** The top level of a module may wait for promises, since the build lets them settle. */
function refuseInMessage(): void {
  if (current.isInMessage) refuse(NO_ASYNC);
}

function guarded<Parameters extends unknown[]>(original: (...parameters: Parameters) => unknown): typeof original {
  return function (this: unknown, ...parameters) {
    refuseInMessage();
    return original.apply(this, parameters);
  };
}

/** `build/rewrite.mjs` makes each async function begin with this, and return at once if it is refused. */
function weirRefusesAsync(): boolean {
  // An exception would only become a rejected promise, which the engine keeps for ever.
  if (current.isInMessage) noteRefusal(NO_ASYNC);
  return current.isInMessage;
}

/** `build/rewrite.mjs` puts this in place of an `import()` whose module is not in the bundle. */
function weirImport(): never {
  refuse("`import()` finds no files in a part; import the module at the top of the file");
}

function guardPromises(): void {
  // The static methods come here too, since they construct their `this`.
  const GuardedPromise = new Proxy(Promise, {
    construct(target, [executor], newTarget) {
      refuseInMessage();
      // A message must not settle a promise of the top level either.
      const guardedExecutor = (resolve: () => void, reject: () => void) => executor(guarded(resolve), guarded(reject));
      return Reflect.construct(target, [guardedExecutor], newTarget);
    },
  });
  // biome-ignore lint/suspicious/noThenProperty: it replaces the method of real promises.
  define(Promise.prototype, { then: guarded(Promise.prototype.then) });
  define(globalThis, { Promise: GuardedPromise, queueMicrotask: guarded(queueMicrotask) });
}

/** A stream calls its functions from promises of the engine's own, which `guardPromises` does not see. */
function guardStreams(): void {
  for (const stream of [ReadableStream, WritableStream, TransformStream]) {
    const construct: ProxyHandler<typeof stream>["construct"] = (...parameters) => {
      if (current.isInMessage) refuse(`\`${stream.name}\` is async, and ${NO_ASYNC}`);
      return Reflect.construct(...parameters);
    };
    define(globalThis, { [stream.name]: new Proxy(stream, { construct }) });
  }
}

export function installSandbox(): void {
  for (const [name, advice] of Object.entries(REFUSED_GLOBALS)) {
    define(globalThis, { [name]: () => refuse(`\`${name}\` cannot be used, since ${advice}`) });
  }
  define(AbortSignal, { timeout: () => refuse(`\`AbortSignal.timeout\` cannot be used, since ${NO_TIMERS}`) });
  define(globalThis, { weirRefusesAsync, weirImport });
  guardPromises();
  guardStreams();
}
