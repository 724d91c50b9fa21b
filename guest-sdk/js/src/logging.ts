/** Writes to the application's log, for `cx.log` and for `console`. */

import { describe } from "./describe.ts";
import type { Attribute, AttributeValue, Host } from "./host.ts";
import type { Attributes, Level } from "./index.ts";

const CONSOLE_LEVELS: Record<string, Level> = {
  trace: "finest",
  debug: "fine",
  log: "info",
  info: "info",
  warn: "warning",
  error: "severe",
};

/** `input` is the index of the message that the record is about, if there is one. */
export function log(
  host: Host,
  input: number | undefined,
  level: Level,
  text: string,
  attributes: Attributes = {},
): void {
  if (!host.telemetry.isLogged(level)) return;
  const converted = Object.entries(attributes).map(
    ([name, value]): Attribute => ({ name, value: toAttributeValue(value) }),
  );
  host.telemetry.log(input, level, text, converted);
}

/** Makes the methods of `console` write to the log. `currentInput` says which message is being handled. */
export function redirectConsole(host: Host, currentInput: () => number | undefined): void {
  for (const [method, level] of Object.entries(CONSOLE_LEVELS)) {
    const write = (...values: unknown[]): void => log(host, currentInput(), level, values.map(describe).join(" "));
    Object.assign(console, { [method]: write });
  }
}

function toAttributeValue(value: Attributes[string]): AttributeValue {
  if (typeof value === "boolean") return { tag: "boolean", val: value };
  const isNumeric = typeof value === "number" || typeof value === "bigint";
  if (isNumeric && Number.isSafeInteger(Number(value))) return { tag: "integer", val: BigInt(value) };
  if (typeof value === "number") return { tag: "real", val: value };
  // A larger `bigint` becomes text too, and so keeps its digits.
  return { tag: "text", val: String(value) };
}
