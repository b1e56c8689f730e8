// One box that finds a decision by its id, or a visitor by their unit.
import { answer, explainedDecision } from "./answer.js";
import { el, failure, fill, find, hint } from "./dom.js";
import { visitor } from "./visitor.js";

export function offerLookUp(name) {
  find("#look-up").onsubmit = (event) => {
    event.preventDefault();
    search(name, find("#wanted").value);
  };
}

/** The text may be either, or both. A search of the log can be slow, so each is shown as it comes. */
async function search(name, text) {
  // Each search has its own elements, so a late reply to an earlier one lands nowhere.
  const [asVisitor, asDecision, status] = [el("div"), el("div"), el("div", {}, hint("Looking…"))];
  find("#found").replaceChildren(asVisitor, asDecision, status);
  const show = (target) => (found) => found && target.append(found);
  const results = await Promise.allSettled([
    visitor(name, text).then(show(asVisitor)),
    explainedDecision(name, text).then((decision) => decision && answer(decision)).then(show(asDecision)),
  ]);
  const error = results.find(({ reason }) => reason)?.reason;
  const isFound = asVisitor.hasChildNodes() || asDecision.hasChildNodes();
  fill(status, error ? failure(error) : !isFound && nothing(text));
}

const nothing = (text) => [
  el("p", {}, `No decision or visitor “${text}” is held by this bandit.`),
  hint("A decision is kept while it is open or in the log. A visitor is found by the ", el("code", {}, "unit"), " that their requests had."),
];
