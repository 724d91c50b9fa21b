// How far the parts that have windows or timers are behind the clock, over all instances.

/** @import { Cluster, Overview, TimeLag } from "./api.js" */
import { formatLag } from "./format.js";
import { muted, numberColumn, table, wideColumn } from "./widgets.js";

/**
 * @param {Overview} overview
 * @param {string} application
 */
export function timeLagsOf({ cluster }, application) {
  return cluster?.applications.find(({ name }) => name === application)?.timeLags ?? [];
}

/**
 * One table, or none if no part has a time.
 * @param {Cluster["applications"]} applications
 */
export function timesTable(applications) {
  const rows = applications.flatMap(({ name, timeLags }) =>
    timeLags.map((lag) => [name, lag.part, formatLag(lag.lagMillis), heldBackBy(lag)]),
  );
  const columns = ["Application", "Part", numberColumn("Time lag"), wideColumn("Held back by")];
  const keys = rows.map(([name, part]) => `${name} ${part}`);
  return rows.length > 0 ? [table(columns, rows, keys)] : [];
}

/** @param {TimeLag} lag */
function heldBackBy({ heldBackBy }) {
  if (!heldBackBy) {
    return muted("nothing: all are idle");
  }
  const { topic, partition, silent } = heldBackBy;
  return `partition ${partition} of ${topic}${silent ? ", of which nothing is heard" : ""}`;
}
