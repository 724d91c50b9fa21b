/** The SDK's logic, on Node.js and with no component. */

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Batch, Host } from "../src/host.ts";
import { type Context, type Part, Reject, reducer, stream } from "../src/index.ts";
import { exportsOf } from "../src/run.ts";

// `build.mjs` would generate this table of source lines.
Object.assign(globalThis, { weirLines: [] });

// biome-ignore lint/suspicious/noExplicitAny: each test has a message of its own shape.
type Any = any;

/** The part of what `exportsOf` returns that the tests call. */
interface Exports {
  start(settings: string): void;
  process(messages: Batch): { values: Batch };
  reduce(commands: Batch, states: Batch): { values: Batch };
}

function batch(json: string): Batch {
  const text = new TextEncoder().encode(json);
  return { text, ends: Uint32Array.of(text.length) };
}

/** The outputs' text, or why the message fails. */
function run(part: Part, message: string, { settings = "{}", state = "{}" } = {}): string {
  let failure: string | undefined;
  const fail = (_: number, reason: string): void => {
    failure = reason;
  };
  const host = { outputs: { fail, setKey: () => {} } } as unknown as Host;
  const exported = exportsOf(part, part.kind, host) as Exports;
  exported.start(settings);
  const { values } =
    part.kind === "reducer" ? exported.reduce(batch(message), batch(state)) : exported.process(batch(message));
  return failure ?? new TextDecoder().decode(values.text);
}

/** Runs a stream that emits what `change` makes of the message. */
function map(message: string, change: (message: Any, cx: Context) => object, settings = "{}"): string {
  return run(
    stream((input, cx) => cx.emit(change(input, cx))),
    message,
    { settings },
  );
}

const ORDER = '{"id":1790000000000000123,"lines":[{"id":1790000000000000124},{"id":-1790000000000000125}]}';

test("a 64-bit id survives any copy", () => {
  const copy = (order: Any): object => ({ ids: [order.id], key: `k${order.id}`, lines: [{ ...order.lines[0] }] });
  assert.equal(
    map(ORDER, copy),
    '{"ids":[1790000000000000123],"key":"k1790000000000000123","lines":[{"id":1790000000000000124}]}',
  );
  for (const clone of [structuredClone, (order: Any) => JSON.parse(JSON.stringify(order))]) {
    assert.equal(
      map(ORDER, (order) => clone(order)),
      ORDER,
    );
  }
});

test("an id is exact in settings and in a rejection, and is not rounded by arithmetic", () => {
  assert.equal(
    map("{}", (_, cx) => ({ own: cx.settings.id }), ORDER),
    '{"own":1790000000000000123}',
  );
  const rejecting = reducer((command) => {
    throw new Reject([command.id]);
  });
  assert.equal(run(rejecting, ORDER), '{"_error":true,"errors":[1790000000000000123]}');
  assert.match(
    map(ORDER, (order) => ({ next: order.id + 1 })),
    /^TypeError/,
  );
});

test("a long decimal is a double, and keeps its digits under any name", () => {
  const change = (input: Any): object => ({ all: [input.a], type: typeof input.a, twice: input.a * 2, far: input.b });
  assert.equal(
    map('{"a":0.12345678901234567890123,"b":1E400}', change),
    `{"all":[0.12345678901234567890123],"type":"number","twice":${0.12345678901234568 * 2},"far":1E400}`,
  );
});

test("a number that a program makes does not take another's spelling", () => {
  assert.equal(
    map('{"a":1.0,"b":0.10000000000000001,"c":-0}', (input) => ({ ...input, x: 1, y: 0.1, z: 0 })),
    '{"a":1.0,"b":0.10000000000000001,"c":-0,"x":1,"y":0.1,"z":0}',
  );
});

test("a number of the state or the settings does not take a message's digits", () => {
  assert.match(
    map('{"a":1.00000000000000000001}', (_, cx) => ({ ...cx.settings }), '{"a":1}'),
    /^RangeError/,
  );
  const keeping = reducer((_, state) => ({ ...state }));
  assert.match(run(keeping, '{"a":1.00000000000000000001}', { state: '{"a":1}' }), /^RangeError: the output's `a`/);
});

test("any copy of numbers that are near each other is exact, or fails", () => {
  const numbers = [
    ...["1", "2.5", "1.00000000000000000001", "1e-400", "0", "9007199254740992", "9007199254740993"],
    ...["0.12345678901234567890123", "0.12345678901234567890124", "3.14159265358979323846"],
  ];
  let failures = 0;
  // The minimal standard generator, so that every run has the same cases.
  let seed = 1;
  const pick = <Item>(items: Item[]): Item => {
    seed = (seed * 48271) % 2147483647;
    return items[seed % items.length] as Item;
  };
  const copies: ((input: Any) => object)[] = [
    (input) => ({ ...input }),
    (input) => ({ a: input.b, b: input.a }),
    (input) => ({ other: input.a, xs: input.xs.map((x: unknown) => x) }),
    (input) => Object.assign(input, { a: input.b }),
    (input) => ({ xs: input.xs.reverse() }),
    (input) => structuredClone(input),
  ];
  for (let round = 0; round < 1000; round++) {
    // The same copy, made of texts, is what must come out.
    const texts = { a: pick(numbers), b: pick(numbers), xs: [pick(numbers), pick(numbers)] };
    const write = (quoted: object): string => JSON.stringify(quoted).replace(/"(\d[^"]*)"/g, "$1");
    const message = write(texts);
    const copy = pick(copies);
    assert.equal(
      map(message, (input) => input),
      message,
    );
    const output = map(message, copy);
    if (output.startsWith("RangeError")) failures += 1;
    else assert.equal(output, write(copy(texts)), `${copy} of ${message}`);
  }
  assert.ok(failures > 0 && failures < 500, `${failures} failed`);
});

test("a stream fails if it returns an output that it has not emitted", () => {
  const lost: ((input: Any, cx: Context) => unknown)[] = [
    (input) => input,
    (input) => [{ ...input }],
    (input) => JSON.stringify(input),
    (input) => input.n > 0,
    (input, cx) => [cx.emit(input), { more: true }][1],
    function* (input) {
      yield input;
    },
  ];
  for (const handle of lost) assert.match(run(stream(handle), '{"n":1}'), /give each output to `cx.emit`/, `${handle}`);
});

test("a stream may return what an arrow function returns in passing", () => {
  const harmless: [(input: Any, cx: Context) => unknown, string][] = [
    [(input, cx) => input.n > 1 && cx.emit(input), ""],
    [() => null, ""],
    [(input, cx) => [input].map((each) => cx.emit(each)), '{"n":1}'],
    [(input, cx) => [cx.emit(input), input][1], '{"n":1}'],
  ];
  for (const [handle, output] of harmless) assert.equal(run(stream(handle), '{"n":1}'), output, `${handle}`);
});

test("`record` throws for nothing that it is given, but for a `cx` that is stale", () => {
  const circular: Any = {};
  circular.self = circular;
  const labels = { circular, symbol: Symbol(), nan: Number.NaN, at: new Date(0), list: [1, "a"] };
  const calls: unknown[][] = [];
  const failures: string[] = [];
  const host = {
    outputs: { fail: (_: number, reason: string) => failures.push(reason) },
    metrics: { record: (_: number, ...call: unknown[]) => calls.push(call) },
  };
  let first: Any;
  const part = stream((_, cx) => {
    first ??= cx;
    first.record("a", "1", labels);
    first.record(Symbol(), 10n ** 400n, "late");
    first.record("c", 2n, new Map([["n", -1.5e-7]]));
  });
  const exported = exportsOf(part, "stream", host as unknown as Host) as Exports;
  exported.start("{}");
  exported.process(batch("{}"));
  exported.process(batch("{}"));

  const texts = { circular: "", symbol: "", nan: "", at: "1970-01-01T00:00:00.000Z", list: '[1,"a"]' };
  assert.deepEqual(calls, [
    ["a", Number.NaN, Object.entries(texts).map(([name, value]) => ({ name, value }))],
    ["", Number.POSITIVE_INFINITY, [{ name: "", value: "" }]],
    ["c", 2, [{ name: "n", value: "-0.00000015" }]],
  ]);
  assert.match(failures.join(), /belongs to an earlier message/);
});
