// Why one decision went as it did, in plain words. The names in it are the user's own, and stay text.
import { banditPath, call, segment } from "./api.js";
import { el, hint, table, withCode } from "./dom.js";
import { actionName, chance, count, inColumn, momentOf, plural, signed, tidy } from "./format.js";

const SHOWN_ACTIONS = 8;
const LONGEST_LIST = 8;
const GROUPS = {
  policy: "The policy's, so the bandit chose.",
  baseline: "The baseline's, so your own rule chose, and not the bandit.",
};
const STATUSES = {
  deferred: "Not shown yet",
  open: "Waiting for a reward",
  closed: "No reward",
  void: "Cancelled, or never shown",
};
const INELIGIBLE = {
  dates: "outside its dates",
  cap: "at its cap for this unit",
  budget: "its budget could not pay for it",
  pacing: "its budget was being saved for better uses",
  unrecorded: "Redis did not answer",
  not_stored: "it was not among the stored actions",
};
const MISSING = {
  request: "Its request is no longer kept, so there are no forecasts or reasons.",
  stored_actions: "The stored actions that it offered are no longer kept, so there are no forecasts or reasons.",
};
const ADDED_FEATURES = new Map([
  ["(id)", "the action itself"],
  ["(payoff)", "its payoff"],
  ["(baseline)", "which action was the baseline"],
  ["(slot)", "the slot"],
]);

/** Null if there is none. */
export async function explainedDecision(name, id) {
  try {
    return await call(`${banditPath(name)}/decisions/${segment(id)}?explain=true`, { seconds: 60 });
  } catch (error) {
    if (error.code === "unknown_decision") return null;
    throw error;
  }
}

export const chosen = ({ action, slots }) => (slots ? slots.map((slot) => slot.action).join(", ") : actionName(action));

export function outcome({ status, reward, events = {} }) {
  const each = Object.entries(events).map(([name, total]) => `${name} ${tidy(total)}`);
  return (STATUSES[status] ?? `Earned ${tidy(reward ?? 0)}`) + (each.length ? ` (${each.join(", ")})` : "");
}

/** `decision` is a look-up, with its `why` if there is one. */
export function answer(decision) {
  const { why, slots, missing } = decision;
  return el(
    "div",
    { class: "answer" },
    el("div", {}, el("p", { class: "gist" }, gist(decision)), facts(decision), slots && slotTable(slots)),
    el("div", {}, why ? explained(decision) : hint(MISSING[missing] ?? "There are no forecasts or reasons for it.")),
    el("details", { class: "raw" }, el("summary", {}, "Raw JSON"), el("pre", {}, JSON.stringify(decision, null, 2))),
  );
}

function gist({ action, probability, slots }) {
  const place = slots && ` in the slot “${slots[0].id}”`;
  const odds = slots ? slots[0].probability : probability;
  return ["Chose ", el("b", {}, actionName(action)), place, odds !== null && `, with a probability of ${chance(odds)}`, "."];
}

function facts(decision) {
  const { id, time, group, baseline, context = {}, ineligible = {}, why } = decision;
  const lines = (pairs) => pairs.length > 0 && pairs.map(([name, value]) => el("div", {}, `${name}: ${value}`));
  const rows = [
    ["Decision", id],
    ["Made", momentOf(time)],
    ["Group", group && [GROUPS[group], baseline !== undefined && " Probabilities are over both groups."]],
    ["Baseline", baseline !== undefined && [baseline].flat().map(actionName).join(", ")],
    ["Exploring", why && exploring(why)],
    ["Outcome", outcome(decision)],
    ["Context", lines([...flattened(context)])],
    ["Not eligible", lines(Object.entries(ineligible).map(([action, cause]) => [action, INELIGIBLE[cause] ?? cause]))],
  ];
  const shown = rows.filter(([, value]) => value);
  return el("dl", { class: "fields" }, shown.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function exploring(why) {
  if (why.exploring === null) return "Not known.";
  return why.exploring ? "Yes: it tried an action that the model did not think best." : "No.";
}

const slotTable = (slots) =>
  table(["Slot and action", "Probability"], slots.map((slot) =>
    [[`${slot.id}: ${slot.action}`, el("small", { class: "note" }, outcome(slot))], chance(slot.probability)]));

function explained(decision) {
  const { model, version, note } = decision.why;
  const source = model === "then"
    ? "The forecasts and reasons are those of the very model that decided."
    : `The forecasts and reasons are those of today's model (version ${count(version)}), and may differ from those of the one that `
      + `decided (version ${count(decision.version)}). The probabilities are as they were then.`;
  return [el("p", { class: "source" }, source, note && [" ", withCode(note)]), reasons(decision), forecasts(decision)];
}

function reasons({ action, actions = [], context = {}, why }) {
  if (!why.reasons.length) return null;
  const sides = [flattened(context), flattened(actions.find((each) => each.id === action)?.features ?? {})];
  const items = why.reasons.map(({ features, effect }) => {
    // A pair is of the context and then the action. A lone name may be of either, so it gets a value only if that is plain.
    const named = features.map((name, i) => {
      const values = (features.length > 1 ? [sides[i]] : sides).filter((side) => side.has(name)).map((side) => side.get(name));
      return ADDED_FEATURES.get(name) ?? (values.length === 1 ? `${name} = ${values[0]}` : name);
    });
    return [[el("b", { class: effect > 0 ? "for" : "against" }, effect > 0 ? "For: " : "Against: "), named.join(", with ")], signed(effect)];
  });
  return [hint("What sets this action's forecast apart from the average of those offered."), table(["Reason", "Effect"], items)];
}

/** The best few, and the one chosen wherever it stands. */
function forecasts({ action, why }) {
  const isChosen = (each) => JSON.stringify(each.action) === JSON.stringify(action);
  const ranked = [...why.forecasts].sort((a, b) => (b.mean ?? -Number.MAX_VALUE) - (a.mean ?? -Number.MAX_VALUE));
  const shown = ranked.filter((each, i) => i < SHOWN_ACTIONS || isChosen(each));
  const largest = Math.max(...shown.map(({ mean }) => Math.abs(mean ?? 0)));
  const rows = shown.map((each) => [
    isChosen(each) ? [el("b", {}, actionName(each.action)), " (chosen)"] : actionName(each.action),
    [inColumn(each.mean, largest), each.std !== null && el("small", { class: "spread" }, ` ± ${inColumn(each.std, largest)}`)],
    chance(each.probability),
  ]);
  const more = ranked.length - shown.length;
  return [table(["Action", "Forecast", "Probability"], rows), more > 0 && hint(`And ${plural(more, "more action")}, in the raw JSON.`)];
}

/** Each feature by its dotted name, as the reasons have it, with its value as short text. */
function flattened(features, prefix = "") {
  if (Array.isArray(features)) return new Map();
  return new Map(Object.entries(features).flatMap(([name, value]) =>
    (value && typeof value === "object" && !Array.isArray(value) ? [...flattened(value, `${prefix}${name}.`)] : [[prefix + name, written(value)]])));
}

function written(value) {
  if (!Array.isArray(value)) return String(typeof value === "number" ? tidy(value) : value);
  return value.length > LONGEST_LIST ? `a list of ${count(value.length)}` : JSON.stringify(value);
}
