// Says how old the figures are. When they cannot be refreshed, a banner stays in view with the cause.
import { el, fill, find } from "./dom.js";
import { duration } from "./format.js";

let updated = null;
let cause = null;

export function fresh() {
  [updated, cause] = [new Date(), null];
  draw();
}

export function stale(message) {
  cause = message;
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
