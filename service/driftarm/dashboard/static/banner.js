// Says how old the figures are. When they cannot be refreshed, a banner stays in view with the cause.
import { Failure } from "./api.js";
import { el, fill, find } from "./dom.js";
import { duration } from "./format.js";

const WITHOUT_REDIS = "Bandits in recent use still decide, but those decisions are not recorded or learned from. "
  + "Rewards are refused, so callers must send them again.";
const MEANINGS = {
  redis_unavailable: WITHOUT_REDIS,
  redis_full: WITHOUT_REDIS,
  redis_no_replicas: WITHOUT_REDIS,
  redis_unreplicated: "Decisions go on, but for actions with a budget or a cap. Rewards are refused, so callers must send them again.",
  overloaded: "Some decisions and rewards are being refused too.",
  unanswered: "If your callers fare the same, they get no decisions, and their rewards are not taken.",
};

let updated = null;
let cause = null;

export function fresh() {
  [updated, cause] = [new Date(), null];
  draw();
}

export function stale(error) {
  const meaning = error instanceof Failure && MEANINGS[error.code ?? "unanswered"];
  cause = meaning ? `${error.message} ${meaning}` : error.message;
  draw();
}

export function forget() {
  [updated, cause] = [null, null];
  draw();
}

function draw() {
  document.body.classList.toggle("stale", cause !== null);
  find("#banner").hidden = cause === null;
  fill(find("#updated"), updated && `Updated ${updated.toLocaleTimeString()}`);
  if (cause === null) return;
  const age = updated ? `These figures are ${duration((Date.now() - updated) / 1000)} old.` : "No figures have loaded.";
  // Screen readers announce the cause, and not each second of the age.
  fill(find("#banner"), el("span", { role: "alert" }, el("b", {}, "Not updating. "), cause), ` ${age} Still trying.`);
}

setInterval(draw, 1000);
