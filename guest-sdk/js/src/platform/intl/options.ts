/** Reads the options of `Intl`'s classes. */

import { refuse } from "../../refusal.ts";

/** Converts an option to the type of its `values`, and throws if it is not one of them. */
export function readOption<Value>(options: object, name: string, values: readonly Value[]): Value | undefined {
  const given: unknown = Reflect.get(options, name);
  if (given === undefined) return undefined;
  const convert = typeof values[0] === "boolean" ? Boolean : typeof values[0] === "number" ? Number : String;
  const value = convert(given) as Value;
  if (!values.includes(value)) throw new RangeError(`Value ${given} out of range for the option ${name}`);
  return value;
}

/** Refuses an option that weir lacks, unless it is left out or has the value that weir uses anyway. */
export function refuseOption(options: object, name: string, ...usual: unknown[]): void {
  const given: unknown = Reflect.get(options, name);
  if (given === undefined || usual.includes(given)) return;
  const advice = usual.length ? `use ${usual.map((value) => JSON.stringify(value)).join(" or ")}` : "leave it out";
  refuse(`weir's \`Intl\` lacks the option \`${name}: ${JSON.stringify(given)}\`; ${advice}`);
}
