/** What `cx.table` gives, and the text under which the host keeps a row. */

import { decoder, encoder, toBytes } from "./convert.ts";
import type { Host } from "./host.ts";
import type { Table } from "./index.ts";
import { canonicalForm } from "./json/decimal.ts";
import type { ExactJson } from "./json/exact-json.ts";
import { nativeParse } from "./json/native.ts";

/** The host writes a number that would need more zeros than this with an exponent. */
const MAX_ZEROS = 40;

export function tableFor<Row>(tables: Host["tables"], name: string, input: () => number, json: ExactJson): Table<Row> {
  return {
    get(key) {
      if (key === undefined || key === null) return undefined;
      const isText = typeof key === "string" || key instanceof Uint8Array;
      const row = tables.get(input(), name, toBytes(isText ? key : canonicalJson(json.stringify(key))));
      return row === undefined ? undefined : (json.parse(decoder.decode(row)) as Row);
    },
  };
}

/** JSON as the host writes a key: members in the order of their names, and one text for equal numbers. */
function canonicalJson(text: string): string {
  // The innermost values come first, so the members of each holder are texts already.
  return nativeParse(text, (_, value, { source }) => {
    if (typeof value === "number") return plainNumber(source);
    if (Array.isArray(value)) return `[${value.join(",")}]`;
    if (typeof value !== "object" || value === null) return JSON.stringify(value);
    const members = Object.entries(value).sort(([left], [right]) => (byteOrder(left) < byteOrder(right) ? -1 : 1));
    return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${member}`).join(",")}}`;
  }) as string;
}

/** A text that sorts as the UTF-8 of `name` does, which UTF-16 does not. */
function byteOrder(name: string): string {
  return Array.from(encoder.encode(name), (byte) => String.fromCharCode(byte)).join("");
}

function plainNumber(text: string): string {
  const withExponent = canonicalForm(text);
  const [, sign, digits = "", exponent] = /^(-?)(\d+)e?(.*)$/.exec(withExponent) ?? [];
  const power = Number(exponent);
  const digitsBeforePoint = digits.length + power;
  if (power > MAX_ZEROS || digitsBeforePoint < -MAX_ZEROS) return withExponent;
  if (power >= 0) return sign + digits.padEnd(digitsBeforePoint, "0");
  const padded = digits.padStart(1 - power, "0");
  return `${sign}${padded.slice(0, power)}.${padded.slice(power)}`;
}
