/** The `cx.timers` of a part with a timer handler, and what that handler gets. */

import { encoder } from "./convert.ts";
import type { HostTimer, TimerImports } from "./host.ts";
import type { Timer, Timers } from "./index.ts";
import type { ExactJson } from "./json/exact-json.ts";

export function timersFor(timers: TimerImports, input: () => number, json: ExactJson): Timers {
  return {
    set(name, time, options = {}) {
      const { payload, base = "record-time", ...unknown } = options;
      // A payload in the place of the options would be lost.
      const hasOnlyOptions = typeof options === "object" && Object.keys(unknown).length === 0;
      if (!hasOnlyOptions) throw new TypeError("a timer's options are `{ payload, base }`");
      if (base !== "record-time" && base !== "clock") throw new TypeError(`a timer's base is "record-time" or "clock"`);
      timers.set(input(), {
        name: String(name),
        base,
        time: toMillis(time),
        payload: encoder.encode(payload === undefined ? "" : json.stringify(payload)),
      });
    },
    cancel: (name) => timers.cancel(input(), String(name)),
  };
}

/** It rounds up, so that no timer fires early. A time that is too large would wrap round on its way to the host. */
function toMillis(time: number): bigint {
  const millis = typeof time === "number" ? Math.ceil(time) : Number.NaN;
  if (Number.isSafeInteger(millis) && millis >= 0) return BigInt(millis);
  throw new RangeError("a timer's time must be a number of milliseconds since the epoch, as in `cx.now + 1000`");
}

export function firedTimer({ name, time, base }: HostTimer, payload: unknown): Timer {
  return { name, time: Number(time), payload, base };
}
