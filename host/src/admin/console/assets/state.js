// The page that looks up what a part has stored.

/** @import { Application, StateItem, StateItems, View } from "./api.js" */
import { ONCE, whenAnswered } from "./answers.js";
import { pathOf } from "./client.js";
import { command } from "./commands.js";
import { h } from "./dom.js";
import { formatCount, indentJson } from "./format.js";
import { address } from "./route.js";
import { emptyState, filterBar, link, muted, querySelect, table, timestamp, wideColumn } from "./widgets.js";

/** A longer value is indented. */
const ONE_LINE_LENGTH = 60;

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function statePage(view) {
  const heading = filterBar(view, "State");
  const application = view.overview.applications.find(({ name }) => name === view.query.get("application"));
  if (!application) {
    return [heading, partsTable(view)];
  }
  const parts = partsWithState(application);
  if (parts.length === 0) {
    return [heading, emptyState(`${application.name} keeps no state`)];
  }

  const [part, key] = [view.query.get("part"), view.query.get("key") ?? ""];
  const form = h(
    "form",
    { class: "bar", "data-key": application.name },
    querySelect(
      view,
      "part",
      parts.map((name) => ({ value: name, text: name })),
    ),
    h("input", {
      name: "key",
      type: "search",
      value: key,
      placeholder: "A key, or none for a list",
      "aria-label": "key",
    }),
    h("button", { type: "submit" }, "Look up"),
  );
  if (!part) {
    return [heading, form];
  }
  const path = pathOf("state", application.name, { part, key });
  const items = whenAnswered({ path, waiting: "Reading what is committed in Kafka", lastsMillis: ONCE }, itemsTable);
  return [heading, form, ...items, command(application, ["state", application.name, part], key)];
}

/** @param {Application} application */
function partsWithState({ parts }) {
  return parts.filter(({ hasState }) => hasState).map(({ name }) => name);
}

/** @param {View} view */
function partsTable({ overview }) {
  const rows = overview.applications.flatMap(({ name: application, parts }) =>
    parts
      .filter(({ hasState }) => hasState)
      .map(({ name, kind }) => [
        application,
        link(address("state", "", { application, part: name }), name),
        muted(kind),
      ]),
  );
  if (rows.length === 0) {
    return emptyState("Nothing here keeps state", "Aggregates, tables, windows, joins and stateful streams do.");
  }
  return table(["Application", "Part", wideColumn("Kind")], rows);
}

/** @param {StateItems} answer */
function itemsTable({ time, items, hasMore }) {
  const count = hasMore ? `The first ${items.length} items` : formatCount(items.length, "item");
  const about = h("p", { class: "quiet" }, `${count}, as committed at `, timestamp(time));
  if (items.length === 0) {
    return [about, emptyState("Nothing is stored for this")];
  }
  const columns = [
    "Kind",
    { heading: "Key", class: "text" },
    { heading: "Details", class: "text" },
    wideColumn("Value"),
  ];
  return [about, table(columns, items.map(itemRow))];
}

/** @param {StateItem} item */
function itemRow({ kind, key, details, value }) {
  const facts = Object.entries(details).map(([name, detail]) => h("span", {}, muted(`${name} `), String(detail)));
  const shownValue = value.length > ONE_LINE_LENGTH ? h("pre", {}, indentJson(value)) : h("code", {}, value);
  return [muted(kind), h("bdi", { class: "mono" }, key), h("div", { class: "facts" }, facts), shownValue];
}
