// What an admin can change. Each change is confirmed first.
import { banditPath, call } from "./api.js";
import { confirmThen } from "./confirm.js";
import { el, fill, find, hint, table, withCode } from "./dom.js";
import { count, moment, tidy } from "./format.js";

const REASONS = { automatic: "Automatic", manual: "By hand", rollback: "Before a rollback" };
const NOTICE_MS = 5000;

const percent = (share) => share.toLocaleString(undefined, { style: "percent", maximumSignificantDigits: 6 });
let noticeTimer;

export function showControls(detail) {
  offerShare(detail);
  offerFreeze(detail);
  offerLiftReset(detail);
  offerCheckpoints(detail);
}

function ask(question, path, request, done) {
  const idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-"); // for each try from this dialog
  confirmThen(question, async () => {
    await call(path, { ...request, idempotencyKey, seconds: 30 });
    fill(find("#done"), done);
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => fill(find("#done")), NOTICE_MS);
    document.dispatchEvent(new Event("bandit-changed"));
  });
}

function limitsOf({ rollout: { max_loss: cap, guardrails = {} } = {} }) {
  return [cap && "the loss cap", Object.keys(guardrails).length && "its guardrails"].filter(Boolean).join(" and ");
}

function offerShare({ name, config, lift }) {
  const current = config.rollout?.share ?? 1;
  const limits = limitsOf(config);
  const capped = limits && lift ? ` That is a ceiling: under ${limits}, it now has ${percent(lift.share)}.` : "";
  fill(find("#share-now"), `The policy's share of the traffic is set to ${percent(current)}.${capped}`);
  find("#set-share").onsubmit = (event) => {
    event.preventDefault();
    const share = tidy(find("#share").valueAsNumber / 100);
    const text = [
      `The policy's share of “${name}” goes from ${percent(current)} to ${percent(share)}.`,
      share < 1 && " The rest get their baseline, and a request that names no baseline is refused.",
      limits && ` Under ${limits}, it may be held lower.`,
      (share === 0 || (share === 1 && !limits)) && " With only one group, lift is not measured.",
    ];
    const question = { title: `Set the share to ${percent(share)}?`, text, verb: "Set share" };
    ask(question, banditPath(name), { method: "PATCH", body: { rollout: { share } } }, `The share is set to ${percent(share)}.`);
  };
}

function offerFreeze({ name, config: { frozen } }) {
  const verb = frozen ? "Unfreeze" : "Freeze";
  const text = frozen
    ? "It will learn from the rewards that come from now on."
    : "It will go on deciding and counting rewards, but will learn nothing from them.";
  fill(find("#frozen-now"), frozen ? "It is frozen: rewards are counted, and not learned." : "Freezing keeps the model as it is, while decisions go on.");
  fill(find("#freeze"), verb);
  const request = { method: "PATCH", body: { frozen: !frozen } };
  find("#freeze").onclick = () =>
    ask({ title: `${verb} “${name}”?`, text, verb }, banditPath(name), request, frozen ? "Unfrozen." : "Frozen.");
}

function offerLiftReset({ name, config }) {
  const limits = limitsOf(config);
  const text = [
    `What has been measured of “${name}” against its baseline is forgotten for good. What it has learned stays.`,
    limits && ` Under ${limits}, the share goes back to its start.`,
  ];
  find("#reset-lift").onclick = () =>
    ask({ title: "Reset the lift?", text, verb: "Reset lift" }, `${banditPath(name)}/lift`, { method: "DELETE" }, "The lift is reset.");
}

async function offerCheckpoints({ name }) {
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
  const failed = (error) => el("p", { class: "error" }, "They could not be listed. ", withCode(error.message));
  fill(target, await call(`${path}/checkpoints`).then(listed, failed));
}

function listed({ checkpoints }) {
  if (!checkpoints.length) return hint("None yet.");
  const rows = checkpoints.reverse().map(({ id, time, reason, version }) => {
    const when = moment(Date.parse(time) / 1000);
    const button = el("button", { class: "quiet", "data-checkpoint": id, "data-when": when }, "Roll back");
    return [when, REASONS[reason] ?? reason, count(version), button];
  });
  return table(["Taken", "Why", "Version", ""], rows, checkpoints.map(({ id }) => id));
}
