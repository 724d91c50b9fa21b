// The page of metrics: which each application declares, or one application's charts with the age of its messages.

/** @import { Metric, Metrics, Series, View } from "./api.js" */
import { FROM_MEMORY, whenAnswered } from "./answers.js";
import { bar, rateChart } from "./charts.js";
import { pathOf } from "./client.js";
import { h } from "./dom.js";
import { formatAmount, formatCount, formatNumber, formatRate, formatSeconds } from "./format.js";
import { forgetOldSeries, ratesWith } from "./rates.js";
import { address } from "./route.js";
import { code, emptyState, filterBar, link, muted, numberColumn, table, traceLink, wideColumn } from "./widgets.js";

/** The style sheet has this many colours for series. */
const COLOURS = 8;
const SHARE_COLUMN = { heading: "Share", class: "shares" };

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function metricsPage(view) {
  const heading = filterBar(view, "Metrics");
  const application = view.query.get("application");
  if (!application) {
    return [heading, declarationsTable(view)];
  }

  const question = { path: pathOf("metrics", application), waiting: "Reading the metrics", lastsMillis: FROM_MEMORY };
  return [heading, ...whenAnswered(question, (/** @type {Metrics} */ metrics) => charts(view, application, metrics))];
}

/**
 * @param {View} view
 * @param {string} application
 * @param {Metrics} metrics
 */
function charts(view, application, { time, hasTotals, declared, ages }) {
  forgetOldSeries(time);
  const cards = hasTotals
    ? declared.map((metric) => card(metric, declaredBody(application, metric, time)))
    : [noTotals(view, application, declared)];
  const ageCards = ages.map((metric) => card({ ...metric, description: "" }, [buckets(metric)]));
  const aboutAge = muted("From a source record's timestamp to the commit of its output, since this instance started");
  const ageHeading = h("div", { class: "bar" }, h("h2", {}, "Message age"), aboutAge);
  return [...cards, ...(ages.length > 0 ? [ageHeading, ...ageCards] : [])];
}

/** @param {View} view */
function declarationsTable({ overview }) {
  if (overview.applications.length === 0) {
    return emptyState("Nothing runs here yet");
  }
  const rows = overview.applications.map(({ name, metrics }) => [
    link(address("metrics", "", { application: name }), name),
    metrics.length > 0 ? metrics.join(", ") : muted("none"),
  ]);
  return table(["Application", wideColumn("Declared metrics")], rows);
}

/**
 * Says why there are no charts.
 * @param {View} view
 * @param {string} application
 * @param {Metric[]} declared
 */
function noTotals({ overview }, application, declared) {
  if (declared.length === 0) {
    const example = code("metrics: { revenue: { type: counter, from: out, value: $total } }");
    return emptyState(`${application} declares no metrics`, "Give a part one in the manifest: ", example);
  }
  const names = [...new Set(declared.map(({ name }) => name))].join(", ");
  const others = (overview.cluster?.instances ?? []).filter(
    ({ id, applications }) => id !== overview.instance && applications.includes(application),
  );
  if (others.length === 0) {
    return emptyState("No totals yet", `${application} declares ${names}. They show once it has restored them.`);
  }
  return emptyState(
    "This instance does not have the totals",
    `One instance keeps the totals of ${names} for the whole cluster. `,
    `Open the console of another that runs ${application}: ${others.map(({ id }) => id).join(", ")}.`,
  );
}

/**
 * @param {Metric} metric
 * @param {Element[]} body
 */
function card({ name, part, unit, description, all, isHistogram }, body) {
  const mean = isHistogram && all.count > 0 ? `, mean ${formatValue(all.sum / all.count, unit)}` : "";
  const total = isHistogram ? formatCount(all.count, "value") + mean : formatValue(all.sum, unit);
  const about = muted([`part ${part}`, description].filter(Boolean).join(" · "));
  const heading = h("div", { class: "bar" }, h("h2", {}, name), about, h("strong", { class: "push" }, total));
  const label = `${name} of ${part}`;
  return h("section", { class: "card metric", "aria-label": label, "data-key": label }, heading, body);
}

/**
 * @param {string} application
 * @param {Metric} metric
 * @param {number} time
 */
function declaredBody(application, metric, time) {
  if (metric.seriesCount === 0) {
    return [h("p", { class: "empty" }, "Nothing has been measured yet.")];
  }
  if (metric.isHistogram) {
    return metric.labels.length > 0 ? [buckets(metric), histogramSeries(metric)] : [buckets(metric)];
  }
  return counter(application, metric, time);
}

/**
 * A counter's rates over time, beside the totals of its series.
 * @param {string} application
 * @param {Metric} metric
 * @param {number} time
 */
function counter(application, metric, time) {
  const nameOf = (/** @type {Series} */ { labels }) => JSON.stringify([application, metric.part, metric.name, labels]);
  // Colours go by name, so that two series keep theirs when one overtakes the other.
  const names = metric.largest.map(nameOf).sort();
  const lines = metric.largest.map((series) => ({
    series,
    colour: `series-${names.indexOf(nameOf(series)) % COLOURS}`,
    rates: ratesWith(nameOf(series), { time, value: series.sum }),
  }));

  const rows = lines.map(({ series, colour, rates }) => {
    const rate = rates.at(-1);
    return [
      [h("span", { class: `swatch ${colour}` }), labelsOf(metric, series)],
      bar(series.sum, metric.all.sum, colour),
      formatAmount(series.sum),
      rate ? formatRate(rate.value) : "–",
    ];
  });
  if (metric.rest) {
    const { sum } = metric.rest;
    rows.push([restName(metric), bar(sum, metric.all.sum, "quiet"), formatAmount(sum), ""]);
  }
  const columns = [labelsColumn(metric), SHARE_COLUMN, numberColumn("Total"), numberColumn("Rate")];
  return [rateChart(lines, time), table(columns, rows)];
}

/**
 * The buckets of all series together. Of many buckets, the empty ones at either end are left out.
 * @param {Metric} metric
 */
function buckets({ buckets, unit }) {
  const isUsed = (/** @type {{ count: number }} */ { count }) => count > 0;
  const fullest = Math.max(...buckets.map(({ count }) => count));
  const rows = buckets.map(({ upTo, count, exemplar }, index) => [
    upTo === null ? `> ${formatValue(buckets[index - 1]?.upTo ?? 0, unit)}` : `≤ ${formatValue(upTo, unit)}`,
    bar(count, fullest, "series-0"),
    formatNumber(count),
    exemplar && [
      traceLink(exemplar.traceId, exemplar.began, exemplar.spanId),
      " ",
      muted(formatValue(exemplar.value, unit)),
    ],
  ]);
  const shown = rows.slice(Math.max(buckets.findIndex(isUsed) - 1, 0), buckets.findLastIndex(isUsed) + 2);
  const columns = [
    numberColumn("Bucket"),
    { heading: "Share", class: "shares fill" },
    numberColumn("Count"),
    "Exemplar",
  ];
  return table(columns, shown);
}

/** @param {Metric} metric */
function histogramSeries(metric) {
  /** @param {{ count: number, sum: number }} totals */
  const cells = ({ count, sum }) => [formatNumber(count), formatValue(count > 0 ? sum / count : 0, metric.unit)];
  const rows = metric.largest.map((series) => [labelsOf(metric, series), ...cells(series)]);
  if (metric.rest) {
    rows.push([restName(metric), ...cells(metric.rest)]);
  }
  return table([labelsColumn(metric), numberColumn("Count"), numberColumn("Mean")], rows);
}

/** @param {Metric} metric */
function labelsColumn({ labels }) {
  return wideColumn(labels.join(" · ") || "Series");
}

/**
 * @param {Metric} metric
 * @param {Series} series
 */
function labelsOf(metric, { labels }) {
  if (labels === null) {
    return muted("overflow: the series beyond limits.series");
  }
  if (metric.labels.length === 0) {
    return muted("all");
  }
  const values = labels.flatMap((value) => [muted(" · "), value ? h("bdi", {}, value) : muted("(empty)")]);
  return h("span", {}, values.slice(1));
}

/** @param {Metric} metric */
function restName({ seriesCount, largest }) {
  return muted(`${formatNumber(seriesCount - largest.length)} smaller series`);
}

/**
 * @param {number} value
 * @param {string} unit As in UCUM, where braces hold a note and `1` is no unit.
 */
function formatValue(value, unit) {
  if (unit === "s") {
    return formatSeconds(value);
  }
  return `${formatAmount(value)} ${unit === "1" ? "" : unit.replace(/[{}]/g, "")}`.trim();
}
