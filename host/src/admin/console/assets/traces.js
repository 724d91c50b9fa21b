// The pages about what happened: traces, logs and dead letters.

/** @import { Letter, LogRecord, Summary, Trace, View } from "./api.js" */
import { address, counted, empty, h, indented, pill, quiet, select, table, time } from "./dom.js";

const RULER = 220;

/** @template T @param {string} path @returns {Promise<T>} */
export async function ask(path) {
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {View} view @param {string} title @param {Element[]} more */
function heading({ overview, query }, title, ...more) {
  const options = [["", "All applications"], ...overview.applications.map(({ name }) => [name])];
  return h(
    "div",
    { class: "bar" },
    h("h1", {}, title),
    h("span", { class: "push" }),
    select("application", query.get("application") ?? "", options),
    more,
  );
}

/** @param {string | null | undefined} id @param {number} began */
function traceLink(id, began) {
  return (
    id &&
    h(
      "a",
      { class: "mono", href: address("traces", id, { began: String(began) }), "aria-label": `Trace ${id}` },
      id.slice(0, 8),
    )
  );
}

/** @param {LogRecord[]} records */
function logTable(records) {
  return table(
    ["Time", "Level", "From", "Message|wide", "Trace"],
    records.map((record) => [
      time(record.time),
      pill(record.level),
      [record.application ?? "weir", record.part && quiet(` ${record.part}`)],
      h("span", { class: "mono" }, record.message, record.attributes && quiet(` ${JSON.stringify(record.attributes)}`)),
      traceLink(record.traceId, Date.parse(record.time)),
    ]),
  );
}

/** @param {number} millis */
function duration(millis) {
  return millis < 1000 ? `${millis.toFixed(millis < 10 ? 2 : 0)} ms` : `${(millis / 1000).toFixed(1)} s`;
}

/** @param {View} view @returns {Promise<Element[]>} */
async function timeline({ subject, query }) {
  /** @type {Trace} */
  const { began, lasts, count, moments, logs } = await ask(`traces/${encodeURIComponent(subject)}?${query}`);
  const title = h("h1", {}, "Trace ", subject);
  if (count === 0)
    return [
      title,
      empty(
        "No event of this trace was found in the last day",
        "It may not be sampled, or not committed yet. For older ones, use ",
        h("code", {}, "weir trace --since"),
        ".",
      ),
    ];
  const length = moments.at(-1)?.after ?? 0;
  const user = moments.find(({ event }) => event.username)?.event.username;
  const rows = moments.map(({ after, event }) => [
    h("span", { class: "mono" }, `+${duration(after)}`),
    h(
      "svg",
      { class: event.isFailure ? "ruler bad" : "ruler", width: RULER, height: 10, "aria-hidden": "true" },
      h("line", { x2: RULER, y1: 5, y2: 5 }),
      h("circle", { cx: length ? (after / length) * RULER : 0, cy: 5, r: 5 }),
    ),
    [h("a", { href: address("applications", event.application) }, event.application), quiet(` ${event.version}`)],
    [
      h("span", { class: event.isFailure ? "bad" : undefined }, event.name),
      event.payload &&
        h("details", { open: event.isFailure }, h("summary", {}, "Payload"), h("pre", {}, indented(event.payload))),
    ],
  ]);
  return [
    h(
      "div",
      { class: "bar" },
      title,
      quiet(
        `${counted(count, "event")} in ${duration(lasts)}, from `,
        time(began),
        user && `, for ${user}`,
        count > rows.length && `; the first ${rows.length} are shown, and weir trace prints all`,
      ),
    ),
    table(["After|number", "Timeline", "Application", "Event|wide"], rows),
    h("h2", {}, "Its log lines"),
    logs.length
      ? logTable(logs)
      : empty("None on this instance", "What a guest logs about a message of this trace shows here."),
  ];
}

/** @param {View} view @returns {Promise<Element[]>} */
export async function traces(view) {
  if (view.subject) return timeline(view);
  /** @type {Summary[]} */
  const summaries = await ask(`traces?${view.query}`);
  const rows = summaries.map((own) => [
    time(own.began),
    traceLink(own.id, own.began),
    own.applications.join(", "),
    [own.first, own.failure && " ", own.failure && h("span", { class: "pill bad" }, own.failure)],
    own.events,
    `${own.ended - own.began} ms`,
  ]);
  return [
    heading(
      view,
      "Recent traces",
      select("failed", view.query.get("failed") ?? "", [
        ["", "All traces"],
        ["yes", "With a failure"],
      ]),
    ),
    rows.length
      ? table(["Time", "Trace", "Applications", "Starts at|wide", "Events|number", "Lasts|number"], rows)
      : empty(
          "No recent trace fits",
          "A message is traced when its ",
          h("code", {}, "_corr"),
          " is a UUID that the sampler keeps.",
        ),
  ];
}

/** @param {View} view @returns {Promise<Element[]>} */
export async function logs(view) {
  /** @type {LogRecord[]} */
  const records = await ask(`logs?${view.query}`);
  const levels = [
    ["", "All levels"],
    ...["FINE", "INFO", "WARNING", "SEVERE"].map((level) => [level, `${level} and up`]),
  ];
  return [
    heading(view, "Logs of this instance", select("level", view.query.get("level") ?? "", levels)),
    records.length
      ? logTable(records.toReversed())
      : empty(
          "No recent log line fits",
          "For more detail, set ",
          h("code", {}, "log.<application> = FINE"),
          " in the config and send SIGHUP.",
        ),
  ];
}

/** @param {View} view @returns {Promise<Element[]>} */
export async function deadLetters(view) {
  const [title, chosen] = [heading(view, "Dead letters"), view.query.get("application")];
  if (!chosen) {
    const totals = view.overview.applications.map(({ name, parts }) => ({
      name,
      count: parts.reduce((sum, part) => sum + part.deadLettered, 0),
    }));
    const rows = totals
      .sort((a, b) => b.count - a.count)
      .map(({ name, count }) => [h("a", { href: address("dead-letters", "", { application: name }) }, name), count]);
    return [
      title,
      rows.length
        ? table(["Application|wide", "Made here since the start|number"], rows)
        : empty("Nothing runs here yet"),
    ];
  }
  /** @type {Letter[]} */
  const letters = await ask(`dead-letters/${encodeURIComponent(chosen)}`);
  if (letters.length === 0)
    return [
      title,
      empty(
        `${chosen} has no dead letters`,
        "A record that fails lands here with its cause, and its neighbours go on.",
      ),
    ];
  const rows = letters.map((own) => [
    time(own.time),
    [own.part, quiet(` ${own.version}`)],
    [
      h("span", { class: "mono bad" }, own.error),
      h("details", {}, h("summary", {}, own.origin), h("pre", {}, own.value ?? "The value was too large to keep.")),
    ],
    traceLink(own.traceId, own.time),
  ]);
  return [
    title,
    h(
      "p",
      { class: "quiet" },
      "Once the part is mended, ",
      h("code", {}, `weir replay ${chosen}`),
      " sends them back. They stay listed.",
    ),
    table(["Time", "Part", "Cause|wide", "Trace"], rows),
  ];
}
