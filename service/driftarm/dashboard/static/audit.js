// Who changed what, from the audit.
import { call } from "./api.js";
import { el, failure, fill, find, hint } from "./dom.js";
import { momentOf } from "./format.js";

const SHOWN = 20;

export async function showAudit({ name }) {
  const query = new URLSearchParams({ bandit: name, latest: true, limit: SHOWN });
  fill(find("#audit"), await call(`audit?${query}`).then(listed, (error) => failure(error, "The audit could not be read. ")));
}

function listed({ changes, next }) {
  if (!changes.length) return hint("No changes are recorded.");
  // A change may quote users' ids, so a backtick in it marks no code.
  const item = ({ time, who, change }) =>
    el("li", { "data-key": time }, el("span", { class: "soft" }, momentOf(time)), el("span", {}, el("b", {}, who), ` ${change}`));
  const rest = next && [" For earlier ones, run ", el("code", {}, "driftarm audit"), "."];
  return [hint("Newest first, by the name of the key that was used.", rest), el("ol", { class: "dated" }, changes.map(item))];
}
