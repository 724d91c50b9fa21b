/** Splits and builds the WIT's batches, in which JSON objects lie end to end. */

import { decoder, encoder } from "./convert.ts";
import type { Batch } from "./host.ts";

export function splitBatch({ text, ends }: Batch): string[] {
  return Array.from(ends, (end, index) => {
    const start = ends[index - 1] ?? 0;
    return decoder.decode(text.subarray(start, end));
  });
}

export function joinBatch(values: string[]): Batch {
  const joined = values.join("");
  const text = encoder.encode(joined);
  // In ASCII a value has as many bytes as characters, so it need not be encoded again to be measured.
  const isAscii = text.length === joined.length;
  let end = 0;
  const ends = Uint32Array.from(values, (value) => {
    end += isAscii ? value.length : encoder.encode(value).length;
    return end;
  });
  return { text, ends };
}
