// The page of this instance's latest log records.

/** @import { LogRecord, View } from "./api.js" */
import { FROM_MEMORY, whenAnswered } from "./answers.js";
import { h } from "./dom.js";
import {
  code,
  emptyState,
  filterBar,
  muted,
  pill,
  querySelect,
  table,
  timestamp,
  traceLink,
  wideColumn,
} from "./widgets.js";

const LEVEL_OPTIONS = [
  { value: "", text: "All levels" },
  ...["FINE", "INFO", "WARNING", "SEVERE"].map((level) => ({ value: level, text: `${level} and up` })),
];

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function logsPage(view) {
  const heading = filterBar(view, "Logs of this instance", querySelect(view, "level", LEVEL_OPTIONS));
  const question = { path: `logs?${view.query}`, waiting: "Reading the log", lastsMillis: FROM_MEMORY };
  return [heading, ...whenAnswered(question, latestFirst)];
}

/** @param {LogRecord[]} records */
function latestFirst(records) {
  if (records.length === 0) {
    const advice = ["For more detail, use ", code("weir debug APP --log FINE"), "."];
    return [emptyState("No recent log line fits", ...advice)];
  }
  return [logTable(records.toReversed())];
}

/** @param {LogRecord[]} records */
export function logTable(records) {
  const keys = records.map((record) => JSON.stringify(record));
  return table(["Time", "Level", "From", wideColumn("Message"), "Trace"], records.map(logRow), keys);
}

/** @param {LogRecord} record */
function logRow(record) {
  const part = record.part ? muted(` ${record.part}`) : null;
  const attributes = record.attributes ? muted(` ${JSON.stringify(record.attributes)}`) : null;
  return [
    timestamp(record.time),
    pill(record.level),
    [record.application ?? "weir", part],
    h("span", { class: "mono" }, record.message, attributes),
    traceLink(record.traceId, Date.parse(record.time), record.spanId),
  ];
}
