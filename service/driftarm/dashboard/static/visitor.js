// What a bandit holds about one visitor: their decisions, each of which opens to its answer, and a way to erase them.
import { answer, chosen, explainedDecision, outcome } from "./answer.js";
import { banditPath, call, segment } from "./api.js";
import { ask } from "./confirm.js";
import { el, failure, hint } from "./dom.js";
import { count, momentOf, plural } from "./format.js";

const MOST_COUNTED = 1000;

/** Null if nothing is held. */
export async function visitor(name, unit) {
  const path = `${banditPath(name)}/units/${segment(unit)}`;
  const held = await call(path, { seconds: 60 });
  if (!(held.total || held.sticky_keys || held.exposures || held.in_lift)) return null;
  const erase = el("button", { class: "danger" }, "Erase this visitor");
  const items = held.decisions.map((decision) => item(name, decision));
  const title = el("div", { class: "named" }, el("h3", {}, `Visitor “${unit}”`), erase);
  const section = el("section", { class: "visitor" }, title, hint(summary(held)), items);
  if (items.length) items[0].open = true;
  erase.onclick = () => {
    const text = `“${name}” forgets the requests of “${unit}”, and their sticky actions and frequency caps. Their open decisions take `
      + "no more rewards. Totals and what the model has learned stay, as do other bandits and your backups. This cannot be undone.";
    ask({ title: "Erase this visitor?", text, verb: "Erase" }, path, { method: "DELETE" }, "The visitor is erased.", (erased) =>
      // A decision that was found by the same text may be this visitor's, so that goes from the page too.
      section.closest("#found")?.replaceChildren(el("p", {}, `Erased ${listed(erased.decisions, erased)}.`)));
  };
  return section;
}

const listed = (decisions, { sticky_keys: sticky, exposures }) =>
  [plural(decisions, "decision"), sticky && plural(sticky, "sticky key"), exposures && plural(exposures, "capped exposure")]
    .filter(Boolean).join(", ");

function summary(held) {
  const { total, decisions, in_lift: inLift } = held;
  return [
    `Held: ${total >= MOST_COUNTED ? "at least " : ""}${listed(total, held)}${inLift ? ", and a place in the measurement of lift" : ""}.`,
    total > decisions.length ? ` These are the latest ${count(decisions.length)}.` : total > 1 && " Newest first.",
  ];
}

/** Explaining costs the service some forecasts, so a decision is explained only when it is opened. */
function item(name, decision) {
  const parts = [el("span", { class: "soft" }, momentOf(decision.time)), el("b", {}, chosen(decision)), el("span", {}, outcome(decision))];
  const body = el("div");
  const details = el("details", { class: "decision" }, el("summary", {}, parts.map((part) => [part, " "])), body);
  details.ontoggle = async () => {
    if (!details.open || body.querySelector(".answer")) return;
    body.replaceChildren(hint("Looking…"));
    // An id may have been used again since, and the look-up then gives that later decision.
    const shown = (found) => answer(found?.time === decision.time ? found : decision);
    body.replaceChildren(await explainedDecision(name, decision.id).then(shown).catch(failure));
  };
  return details;
}
