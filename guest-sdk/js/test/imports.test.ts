/** What a part's function gets and what the host gets from it: tables, timers, scans and tombstones. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { joinBatch, splitBatch } from "../src/batch.ts";
import { decoder, encoder } from "../src/convert.ts";
import type { Batch, Host, HostTimer, Page, Results } from "../src/host.ts";
import { type Context, stream, type TimerHandler } from "../src/index.ts";
import { exportsOf } from "../src/run.ts";

// `build.mjs` would generate this table of source lines.
Object.assign(globalThis, { weirLines: [] });

// biome-ignore lint/suspicious/noExplicitAny: each test has a message of its own shape.
type Any = any;

interface Exports {
  start(settings: string): void;
  process(messages: Batch): Results;
  fire(timers: HostTimer[]): Results;
}

/** A started stream whose host has these imports. Each call gives the outputs' texts, and then the failures'. */
function started(imports: Any, handle: (message: Any, cx: Context) => unknown, onTimer?: TimerHandler<Any, Any>) {
  const failures: string[] = [];
  const outputs = { fail: (input: number, reason: string) => failures.push(`${input} ${reason}`), ...imports.outputs };
  const exported = exportsOf(stream(handle), "stream", { ...imports, outputs } as Host, onTimer) as Exports;
  exported.start("{}");
  const texts = ({ values }: Results): string[] => [...splitBatch(values), ...failures.splice(0)];
  return {
    process: (...messages: string[]) => texts(exported.process(joinBatch(messages))),
    fire: (...timers: HostTimer[]) => texts(exported.fire(timers)),
  };
}

/** The keys that the host is asked for, when each message's `id` is looked up. */
function keysLookedUp(messages: string[]): string[] {
  const keys: string[] = [];
  const get = (_input: number, _table: string, key: Uint8Array) => void keys.push(decoder.decode(key));
  const part = started({ tables: { get } }, ({ id }, cx) => cx.table("t").get(id));
  assert.deepEqual(part.process(...messages), []);
  return keys;
}

function page(keys: string[], next?: string): Page {
  const entries = keys.map((key) => ({ key: encoder.encode(key), value: encoder.encode('{"n":1.50}') }));
  return { entries, next: next === undefined ? undefined : encoder.encode(next) };
}

test("a row keeps its digits, and a missing one is undefined", () => {
  const row = '{"id":1790000000000000123,"n":1.50}';
  const get = (_: number, table: string, key: Uint8Array) =>
    table === "t" && decoder.decode(key) === "a" ? encoder.encode(row) : undefined;
  const keys = ["a", encoder.encode("a"), "b"];
  const part = started({ tables: { get } }, (_, cx) => keys.map((key) => cx.emit({ row: cx.table("t").get(key) })));
  assert.deepEqual(part.process("{}"), [`{"row":${row}}`, `{"row":${row}}`, "{}"]);
  assert.deepEqual(keysLookedUp(["{}", '{"id":null}']), []);
});

test("a key has the text that the host gives it", () => {
  // The tests run in the repository's root.
  const lines = readFileSync("tests/vectors/table-keys.jsonl", "utf8").trimEnd().split("\n");
  assert.deepEqual(
    keysLookedUp(lines),
    lines.map((line) => JSON.parse(line).text),
  );
});

test("all spellings of a number are one key, with its value", () => {
  let seed = 1;
  const below = (limit: number): number => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  for (let round = 0; round < 300; round++) {
    const [whole, power] = [below(20_000) - 10_000, below(140) - 70];
    const [key, other] = keysLookedUp([`{"id":${whole}e${power}}`, `{"id":${whole}.00E${power}}`]);
    assert.equal(key, other);
    assert.equal(Number(key), Number(`${whole}e${power}`));
  }
});

test("a scan goes on past an empty page", () => {
  const pages: Record<string, Page> = { p0: page(["p1", "p2"], "p2"), p2: page([], "p5"), p5: page(["p6"]) };
  const scan = (_input: number, _prefix: Uint8Array, after: Uint8Array) => pages[decoder.decode(after)];
  const part = started({ state: { scan } }, (_, cx) => cx.emit(Object.fromEntries(cx.state.scan("p", "p0"))));
  assert.deepEqual(part.process("{}"), ['{"p1":{"n":1.50},"p2":{"n":1.50},"p6":{"n":1.50}}']);
});

test("a scan fetches only the pages that are read, and none after its message", (t) => {
  const scan = t.mock.fn(() => page(["a"], "a"));
  let entries: Generator<[Uint8Array, Uint8Array]> | undefined;
  const part = started({ state: { scan } }, (_, cx) => {
    entries ??= cx.state.scanBytes(new Uint8Array());
    cx.emit({ key: [...entries.next().value[0]] });
  });
  assert.match(part.process("{}", "{}").join(), /^{"key":\[97\]},1 Error: this `cx` belongs to an earlier message/);
  assert.equal(scan.mock.callCount(), 1);
});

test("a timer comes back as it was set, and fails alone", () => {
  const set: HostTimer[] = [];
  const cancelled: string[] = [];
  const timers = {
    set: (_: number, timer: HostTimer) => set.push(timer),
    cancel: (_: number, name: string) => cancelled.push(name),
  };
  function setThree(message: object, cx: Context): void {
    cx.timers.set("returns", 0);
    cx.timers.set("a", 4.1, { payload: message, base: "clock" });
    cx.timers.set("b", 7);
    cx.timers.cancel("c");
  }
  const part = started({ timers }, setThree, (timer, cx) => (timer.name === "returns" ? timer : cx.emit(timer)));
  assert.deepEqual([part.process('{"n":1.50}'), cancelled], [[], ["c"]]);
  assert.deepEqual(part.fire(...set), [
    '{"name":"a","time":5,"payload":{"n":1.50},"base":"clock"}',
    '{"name":"b","time":7,"base":"record-time"}',
    "0 TypeError: a stream's function returns nothing; give each output to `cx.emit`",
  ]);
});

test("a mistaken timer fails its message, and so does one without a handler", () => {
  const setTimer = ({ time, options }: Any, cx: Context) => cx.timers.set("t", time, options);
  const part = started({ timers: {} }, setTimer, () => {});
  const mistakes: [object, RegExp][] = [
    ...[-1, "5", null, undefined, 1e19].map((time): [object, RegExp] => [{ time }, /milliseconds since the epoch/]),
    [{ time: 1, options: { card: "c1" } }, /options are `{ payload, base }`/],
    [{ time: 1, options: 5 }, /options are/],
    [{ time: 1, options: { base: "wall" } }, /"record-time" or "clock"/],
  ];
  for (const [message, error] of mistakes) assert.match(part.process(JSON.stringify(message)).join(), error);
  assert.match(started({}, setTimer).process("{}").join(), /export a function `onTimer`/);
  assert.throws(() => started({ timers: {} }, setTimer, {} as Any), /`onTimer` must be a function/);
});

test("a tombstone is null, and only `emitTombstone` makes one", () => {
  const calls: unknown[] = [];
  const outputs = {
    setTombstone: (output: number) => calls.push(output),
    setKey: (output: number, key: Uint8Array) => calls.push([output, decoder.decode(key)]),
  };
  const part = started({ outputs }, (message, cx) => {
    cx.emit(message);
    if (message === null) cx.emitTombstone({ key: "k" });
  });
  assert.deepEqual(part.process("{}", "null"), ["{}", "null", "null"]);
  assert.deepEqual(calls, [2, [2, "k"]]);
});
