// The page of the cluster: its instances, and the applications that are deployed to it.

/** @import { Cluster, View } from "./api.js" */
import { h } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { timesTable } from "./times.js";
import { code, emptyState, link, muted, numberColumn, pill, table, timestamp, wideColumn } from "./widgets.js";

/**
 * @param {View} view
 * @returns {Element[]}
 */
export function clusterPage({ overview }) {
  const { cluster, namespace, instance } = overview;
  const title = h("h1", {}, "Cluster");
  if (!cluster) {
    const notJoined = emptyState(
      "This instance has not joined yet",
      "It joins once it can read and write the control topic. ",
      link("#/logs", "The log"),
      " says what it waits for.",
    );
    return [title, notJoined];
  }

  const summary = muted(`${formatCount(cluster.instances.length, "instance")} in ${namespace}`);
  const tables = [
    instancesTable(cluster, instance),
    clusterApplicationsTable(cluster.applications),
    ...timesTable(cluster.applications),
  ];
  return [h("div", { class: "bar" }, title, summary), ...tables];
}

/**
 * @param {Cluster} cluster
 * @param {string} thisInstance The id of the instance that serves the page.
 */
function instancesTable(cluster, thisInstance) {
  const columns = [wideColumn("Instance"), "Role", "weir", "Runs", numberColumn("Applications"), "Last heard"];
  const rows = cluster.instances.map((instance) => [
    [code(instance.id), instance.id === thisInstance ? muted(" (this one)") : null],
    pill(instance.id === cluster.leader ? "leader" : "member"),
    instance.version,
    instance.runs,
    instance.applications.length,
    timestamp(instance.lastHeard),
  ]);
  return table(columns, rows);
}

/** @param {Cluster["applications"]} applications */
export function clusterApplicationsTable(applications) {
  const hasTeams = applications.some(({ team }) => team);
  const columns = [
    ...(hasTeams ? ["Team"] : []),
    "Application",
    "State",
    "Version",
    numberColumn("Revision"),
    numberColumn("Instances"),
    numberColumn("Lag"),
    wideColumn("Note"),
  ];
  const rows = applications.map((application) => [
    ...(hasTeams ? [application.team ?? "–"] : []),
    application.name,
    [
      pill(application.state),
      application.debug ? [muted(" debugged until "), timestamp(application.debug.until)] : [],
    ].flat(),
    application.version,
    application.revision,
    application.instances,
    application.lag === null ? "–" : formatNumber(application.lag),
    muted(application.lastError ?? application.paused),
  ]);
  return table(
    columns,
    rows,
    applications.map(({ name }) => name),
  );
}
