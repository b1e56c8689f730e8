// A bandit's checkpoints. Anyone may see them, and an admin may take one or go back to one.
import { banditPath, call } from "./api.js";
import { ask } from "./confirm.js";
import { el, failure, fill, find, hint, table } from "./dom.js";
import { count, momentOf } from "./format.js";

const REASONS = { automatic: "Automatic", manual: "By hand", rollback: "Before a rollback" };

export async function showCheckpoints({ name }) {
  const [path, target] = [banditPath(name), find("#checkpoints")];
  find("#take-checkpoint").onclick = () => {
    const text = `This copies what “${name}” has learned so far. If all its places are taken, an older checkpoint goes.`;
    ask({ title: "Take a checkpoint?", text, verb: "Take checkpoint" }, `${path}/checkpoints`, { method: "POST" }, "Checkpoint taken.");
  };
  target.onclick = ({ target: { dataset: { checkpoint, when } } }) => {
    if (!checkpoint) return;
    const text = `“${name}” forgets what it has learned since then. Its settings, figures and log stay. `
      + "A checkpoint is taken first, so this can be undone.";
    const request = { method: "POST", body: { checkpoint } };
    ask({ title: `Roll back to ${when}?`, text, verb: "Roll back" }, `${path}/rollback`, request, `Rolled back to ${when}.`);
  };
  fill(target, await call(`${path}/checkpoints`).then(listed, (error) => failure(error, "They could not be listed. ")));
}

function listed({ checkpoints }) {
  if (!checkpoints.length) return hint("None yet.");
  const rows = checkpoints.reverse().map(({ id, time, reason, version }) => {
    const when = momentOf(time);
    const button = el("button", { class: "quiet admin", "data-checkpoint": id, "data-when": when }, "Roll back");
    return [when, REASONS[reason] ?? reason, count(version), button];
  });
  return table(["Taken", "Why", "Version", ""], rows, checkpoints.map(({ id }) => id));
}
