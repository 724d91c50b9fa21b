// What a part cannot do. Each must fail its own message, and no other.

let keptContext;
let settle;
new Promise((resolve) => {
  settle = resolve;
}).then((cx) => cx.emit({ late: true }));
const settled = Promise.resolve();

async function emitLater(cx) {
  await null;
  cx.emit({ late: true });
}

function swallow(attempt) {
  try {
    attempt();
  } catch {}
}

export const mistakes = {
  fetch: (cx) => fetch(cx.settings.url).then(() => cx.emit({ late: true })),
  "caught fetch": (cx) => swallow(() => fetch(cx.settings.url)),
  setTimeout: (cx) => void setTimeout(() => cx.emit({ late: true })),
  setInterval: (cx) => void setInterval(() => cx.count("late"), 1),
  "AbortSignal.timeout": () => void AbortSignal.timeout(1),
  queueMicrotask: (cx) => queueMicrotask(() => cx.emit({ late: true })),
  "new promise": (cx) => void Promise.resolve().then(() => cx.emit({ late: true })),
  "old promise": (cx) => void settled.then(() => cx.emit({ late: true })),
  "settled promise": (cx) => settle(cx),
  "rejected promise": () => void Promise.reject(new Error("lost")),
  "async part": async (cx) => ({ late: cx.emit({ late: true }) }),
  "async helper": (cx) => void emitLater(cx),
  "async callback": (cx) => [1].forEach(async () => void cx.emit({ late: await true })),
  "async generator": (cx) =>
    void (async function* () {
      yield cx.emit({ late: true });
    })().next(),
  digest: (cx) => void crypto.subtle.digest("SHA-256", new Uint8Array()).then(() => cx.emit({ late: true })),
  stream: (cx) => void new Blob(["a"]).stream().pipeTo(new WritableStream({ write: () => cx.emit({ late: true }) })),
  *generator() {
    yield { late: true };
  },
  "bundled import": () => void import("./examples.js"),
  "computed import": (cx) => void import(cx.text),
  "keep cx": (cx) => {
    keptContext = cx;
    throw new Error("kept");
  },
  "use kept cx": () => keptContext.emit({ late: true }),
  process: () => process.env.HOME,
  Buffer: () => Buffer.from("a"),
  "missing locale": () => (1).toLocaleString("nl-BE"),
  "missing region": () => new Date(0).toLocaleDateString("de-AT"),
  "missing first locale": () => "a".localeCompare("b", ["da", "en"]),
  "caught locale": () => swallow(() => new Intl.PluralRules("pl")),
  extension: () => new Intl.DateTimeFormat("en-u-hc-h23"),
  calendar: () => new Date(0).toLocaleDateString("th"),
  dayPeriod: () => new Intl.DateTimeFormat("en", { dayPeriod: "long" }),
  formatRange: () => new Intl.DateTimeFormat().formatRange(0, 1),
  "unknown order": () => "a".localeCompare("b", "ja"),
  "unknown character": () => "a".localeCompare("\u{20000}"),
  "Greek capitals": () => "ά".toLocaleUpperCase("el"),
  "Kelvin sign": () => "k\u212a".replace(/(k)\1/iu, ""),
  "long s": () => "aſ".split(/\b/iv),
  dictionary: () => new Intl.Segmenter("ja", { granularity: "word" }).segment("今日は"),
  DurationFormat: () => new Intl.DurationFormat("en"),
};
