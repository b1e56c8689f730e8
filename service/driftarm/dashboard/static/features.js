// The features that matter. Ranking them costs the service up to a second, so it is asked seldom.
import { banditPath, call } from "./api.js";
import { bar, el, fill, find, hint, table, withCode } from "./dom.js";
import { inColumn } from "./format.js";

const REFRESH_MS = 60000;

let askedAt = -Infinity;

export async function showFeatures({ name, crowded_features: crowded }) {
  if (Date.now() - askedAt < REFRESH_MS) return;
  askedAt = Date.now();
  const target = find("#features");
  if (!target.hasChildNodes()) fill(target, hint("Ranking them…"));
  try {
    fill(target, ranking(await call(`${banditPath(name)}/features`, { seconds: 30 }), crowded));
  } catch (error) {
    fill(target, el("p", { class: "error" }, "They could not be ranked. ", withCode(error.message), " The next try is in a minute."));
  }
}

function ranking({ features, note }, crowded) {
  const most = Math.max(0, ...features.map(({ importance }) => importance ?? 0));
  const rows = features.map(({ name, side, kind, importance, note: caveat }) => [
    [name, el("small", { class: "note" }, `${side}, ${kind}`), caveat && el("small", { class: "caveat" }, withCode(caveat))],
    [bar(most ? (importance ?? 0) / most : 0), inColumn(importance, most)],
  ]);
  const unlisted = crowded.filter((name) => !features.some((each) => each.name === name && each.note));
  return [
    rows.length > 0 && hint("The reward that a decision would lose if the feature's values were scrambled. Updated each minute."),
    note ? hint(withCode(note)) : !rows.length && hint("No features have been learned yet. Updated each minute."),
    unlisted.length > 0 && el("p", { class: "caveat" }, `Not learned in full: ${unlisted.join(", ")}.`),
    rows.length > 0 && table(["Feature", "Importance"], rows),
  ];
}
