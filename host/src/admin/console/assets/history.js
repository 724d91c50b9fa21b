// A deployed application's revisions.

/** @import { Application, Revision } from "./api.js" */
import { FROM_MEMORY, whenAnswered } from "./answers.js";
import { pathOf } from "./client.js";
import { command } from "./commands.js";
import { h } from "./dom.js";
import { code, muted, numberColumn, table, timestamp, wideColumn } from "./widgets.js";

const SHORT_DIGEST_LENGTH = 12;

/** @param {Application} application */
export function historySection(application) {
  const question = { path: pathOf("history", application.name), waiting: "Reading it", lastsMillis: FROM_MEMORY };
  const draw = (/** @type {Revision[]} */ revisions) => {
    const columns = [numberColumn("Revision"), "Time", "Action", "Version", "By", wideColumn("Note")];
    const rows = revisions.map((revision, index) => revisionRow(application, revision, index === 0));
    return [
      table(
        columns,
        rows,
        revisions.map(({ revision }) => String(revision)),
      ),
    ];
  };
  return [h("h2", {}, "History"), ...whenAnswered(question, draw)];
}

/**
 * @param {Application} application
 * @param {Revision} revision
 * @param {boolean} isLatest
 */
function revisionRow(application, { revision, time, action, version, digest, user, machine, cause }, isLatest) {
  const canReturn = digest && !isLatest;
  return [
    revision,
    timestamp(time),
    action,
    digest && [version, " ", muted(code(digest.slice(0, SHORT_DIGEST_LENGTH)))],
    [user, machine].filter(Boolean).join(" on "),
    [
      cause && h("p", { class: "bad" }, cause),
      canReturn && command(application, ["rollback", application.name, "--to", String(revision)]),
    ],
  ];
}
