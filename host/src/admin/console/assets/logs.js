// The page of this instance's latest log records.

/** @import { LogRecord, View } from "./api.js" */
import { fetchJson } from "./client.js";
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
 * @returns {Promise<Element[]>}
 */
export async function logsPage(view) {
  /** @type {LogRecord[]} */
  const records = await fetchJson(`logs?${view.query}`);
  const heading = filterBar(view, "Logs of this instance", querySelect(view, "level", LEVEL_OPTIONS));
  if (records.length === 0) {
    const advice = ["For more detail, set ", code("log.<application> = FINE"), " in the config and send SIGHUP."];
    return [heading, emptyState("No recent log line fits", ...advice)];
  }
  return [heading, logTable(records.toReversed())];
}

/** @param {LogRecord[]} records */
export function logTable(records) {
  return table(["Time", "Level", "From", wideColumn("Message"), "Trace"], records.map(logRow));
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
