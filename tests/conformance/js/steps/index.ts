import { type Context, type Message, stream, type Timer } from "weir-guest";

function giveUp(): never {
  throw new Error("told to fail");
}

/** Each gives what to add to the message. */
const steps: Record<string, (message: Message, cx: Context) => unknown> = {
  touch: () => ({ touched: true }),
  settings: (_, cx) => ({ settings: cx.settings }),
  twice: (_, cx) => cx.emit({ extra: "é" }),
  route: (message, cx) => cx.emit(message, { route: "aside" }),
  restamp: (message, cx) => {
    const headers = [
      { name: "h", value: "v" },
      { name: "n", value: undefined },
    ];
    cx.emit(message, { key: "new", headers, timestamp: 7 });
  },
  copy: (message, cx) => {
    const lines = (message.lines as Message[]).map((line) => ({ ...line }));
    const copied = { orderId: message.id, ids: [message.id], lines, share: message.rate };
    cx.emit(JSON.parse(JSON.stringify(structuredClone(copied))), { key: String(message.id) });
  },
  unkey: (message, cx) => cx.emit(message, { key: null }),
  describe: (_, cx) => {
    const list = (bytes?: Uint8Array): number[] | null => (bytes ? [...bytes] : null);
    const headers = cx.headers.map(({ name, value }) => [list(name), list(value)]);
    return { about: [list(cx.key), headers, cx.timestamp, cx.topic.startsWith("in-"), cx.partition, cx.offset] };
  },
  telemetry: (_, cx) => {
    cx.count("own", 3);
    cx.trace("bare");
    cx.trace("laden", { a: [1] });
    cx.log("config", "with attributes", { t: "x", i: 1, r: 0.5, b: true });
  },
  record: (message, cx) => {
    for (const value of message.values as number[]) cx.record("sizes", value);
    for (const why of message.labels as string[]) cx.record("paid", 1.5, { why });
  },
  "language-logs": () => {
    console.log("printed");
    console.debug("debugging");
    console.warn("warned");
    console.error("erred");
  },
  remember: (message, cx) => cx.state.set("k", message.value, 3_600_000),
  recall: (_, cx) => ({ recalled: cx.state.get("k") ?? null }),
  forget: (_, cx) => cx.state.delete("k"),
  "look-up": (message, cx) => ({ row: cx.table("t").get(message.id) ?? null }),
  scan: (_, cx) => {
    for (let number = 0; number < 150; number++) cx.state.set(`n${String(number).padStart(3, "0")}`, number);
    return { scanned: [...cx.state.scan("n", "n009")].filter((_, index) => index % 60 === 0) };
  },
  "set-timers": (message, cx) => {
    cx.timers.set("cancelled", 4, { base: "clock" });
    cx.timers.set("first", 5, { base: "clock", payload: message });
    cx.timers.cancel("cancelled");
    return { isLater: cx.now > 1000 };
  },
  fail: (message, cx) => {
    cx.state.set("k", "undone");
    cx.count("undone");
    cx.emit(message);
    giveUp();
  },
};

export function onTimer({ name, time, base, payload }: Timer, cx: Context): void {
  if (name === "first") cx.timers.set("second", 6);
  cx.emit({ timer: [name, time, base === "clock"], payload: payload ?? null });
}

export default stream<Message | null>((message, cx) => {
  if (message === null) return cx.emitTombstone({ key: "gone" });
  const step = steps[String(message.step)];
  if (step) cx.emit({ ...message, ...(step(message, cx) as Message) });
});
