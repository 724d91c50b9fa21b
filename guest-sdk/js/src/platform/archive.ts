/**
 * The tables and libraries that `build/data.mjs` packs. Each is read at its first use.
 *
 * They are unpacked during the build and kept as bytes. As literals in the bundle they would take four times the room,
 * since the snapshot also has the source text and what the parser left behind.
 */

import { archive } from "weir-data";
import { decoder } from "../convert.ts";
import { nativeParse } from "../json/native.ts";
import { memoize } from "./memo.ts";

/** The pieces stay as they come, since a copy would be in the snapshot too. */
const chunks: { start: number; bytes: Uint8Array }[] = [];
// A `Blob` would need the event loop, which does not run during the build.
const { writable, readable } = new DecompressionStream("gzip");
writable.getWriter().write(Uint8Array.fromBase64(archive.gzipped));
const reader = readable.getReader();
for (let start = 0; start < archive.size; ) {
  const { value: bytes } = await reader.read();
  if (!bytes) throw new Error("weir's archive ends early");
  chunks.push({ start, bytes });
  start += bytes.length;
}

function read(name: string): string {
  const place = archive.places[name];
  if (!place) throw new Error(`weir's archive has no ${name}`);
  const [from, to] = place;
  const entry = new Uint8Array(to - from);
  for (const { start, bytes } of chunks) {
    if (start >= to || start + bytes.length <= from) continue;
    entry.set(bytes.subarray(Math.max(from - start, 0), to - start), Math.max(start - from, 0));
  }
  return decoder.decode(entry);
}

/** Parses an entry that is JSON. The global `JSON.parse` would first search it for large integers, which is slow. */
export const table = memoize((name: string) => nativeParse(read(name))) as <Table>(name: string) => Table;

/** Runs an entry that is a CommonJS module, as `require` does. */
// biome-ignore lint/suspicious/noExplicitAny: each library exports something else.
export const load: (name: string) => any = memoize((name: string) => {
  const module = { exports: {} };
  new Function("module", "exports", "require", read(name))(module, module.exports, load);
  return module.exports;
});
