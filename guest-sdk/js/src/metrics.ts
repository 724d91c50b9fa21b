/** `cx.record`, which must not throw whatever it is given. */

import type { Host, Label } from "./host.ts";

/** A mistake becomes one that the host leaves out and counts: no metric or label has an empty name. */
export function record(host: Host, input: number, name: unknown, value: unknown, labels: unknown): void {
  const isNumeric = typeof value === "number" || typeof value === "bigint";
  const number = isNumeric ? Number(value) : Number.NaN;
  host.metrics.record(input, typeof name === "string" ? name : "", number, toLabels(labels ?? {}));
}

function toLabels(labels: unknown): Label[] {
  if (typeof labels !== "object" || labels === null) return [{ name: "", value: "" }];
  const entries = labels instanceof Map ? [...labels] : Object.entries(labels);
  return entries.map(([name, value]) => ({ name: labelText(name), value: labelText(value) }));
}

function labelText(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "number") return Number.isFinite(value) ? plainDigits(value) : "";
  if (typeof value === "bigint" || typeof value === "boolean") return String(value);
  try {
    const json = JSON.stringify(value) ?? "null";
    // A `Date` is a string in JSON.
    return json.startsWith('"') ? JSON.parse(json) : json.replace(/^null$/, "");
  } catch {
    return "";
  }
}

/** A number without an exponent, as the host and the other SDKs write it. */
function plainDigits(number: number): string {
  const [mantissa = "", exponent] = String(Math.abs(number)).split("e");
  if (exponent === undefined) return String(number);
  const digits = mantissa.replace(".", "");
  const power = Number(exponent);
  const unsigned = power < 0 ? `0.${"0".repeat(-power - 1)}${digits}` : digits.padEnd(power + 1, "0");
  return number < 0 ? `-${unsigned}` : unsigned;
}
