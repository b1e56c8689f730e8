// What an admin can change. Each change is confirmed first.
import { banditPath } from "./api.js";
import { ask } from "./confirm.js";
import { fill, find } from "./dom.js";
import { tidy } from "./format.js";

const percent = (share) => share.toLocaleString(undefined, { style: "percent", maximumSignificantDigits: 6 });

export function showControls(detail) {
  offerShare(detail);
  offerFreeze(detail);
  offerLiftReset(detail);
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
