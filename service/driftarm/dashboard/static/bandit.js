// One bandit's page.
import { call } from "./api.js";
import { showAudit } from "./audit.js";
import { showBudgets } from "./budgets.js";
import { drawCharts } from "./charts.js";
import { showCheckpoints } from "./checkpoints.js";
import { colorsOf, OTHER } from "./colors.js";
import { showControls } from "./controls.js";
import { bar, el, fill, find, hint, table, withCode } from "./dom.js";
import { showFeatures } from "./features.js";
import { actionName, amount, count, duration, moment, percent, plural } from "./format.js";
import { offerLookUp } from "./look-up.js";
import { showRewards } from "./rewards.js";
import { isAdmin } from "./sign-in.js";
import { notice, pill } from "./states.js";

export const ID = "bandit";
export const REFRESH_MS = 3000;
const SPANS = new Map([["10m", "10 minutes"], ["6h", "6 hours"], ["1d", "24 hours"], ["7d", "7 days"]]);
const CHANGES_IN_REASON = 3;

export async function load(query) {
  const span = SPANS.has(query.get("span")) ? query.get("span") : "10m";
  const wanted = new URLSearchParams({ span, ...budgetIn(query) });
  const detail = await call(`dashboard/bandits/${encodeURIComponent(query.get("bandit"))}?${wanted}`);
  return { ...detail, marks: detail.marks.map(inLocalTime) };
}

const inLocalTime = (mark) => (mark.checkpoint ? { ...mark, reason: `${mark.reason} It was taken ${moment(mark.checkpoint)}.` } : mark);

const budgetIn = (query) => (query.get("budget") ? { budget: query.get("budget") } : {});

export async function show(detail, identity) {
  const { name, state, states, span } = detail;
  const colors = colorsOf(detail.actions.map(({ id }) => id));
  document.title = `${name} · driftarm`;
  fill(find("#title"), el("h1", {}, name), pill(state), el("span", { class: "soft" }, activity(detail)));
  fill(find("#headline"), detail.headline);
  fill(find("#verdict"), "Overall: ", withCode(detail.verdict));
  fill(find("#notes"), notes(detail));
  fill(find("#states"), states.filter(({ level }) => level !== "ok").map(notice));
  fill(find("#span-title"), `The last ${SPANS.get(span)}`);
  fill(find("#spans"), [...SPANS].map(([each, words]) => spanLink(name, each, words, each === span)));
  fill(find("#figures"), figures(detail));
  fill(find("#actions"), actions(detail, colors));
  fill(find("#marks"), marks(detail.marks));
  showRewards(detail);
  showFeatures(detail);
  showCheckpoints(detail);
  showAudit(detail);
  if (isAdmin(identity)) {
    showControls(detail);
    offerLookUp(name);
  }
  await Promise.all([showBudgets(detail), drawCharts(detail, colors)]);
}

function spanLink(bandit, span, words, current) {
  const query = new URLSearchParams({ bandit, span, ...budgetIn(new URLSearchParams(location.search)) });
  return el("a", { href: `?${query}`, "aria-current": current && "true" }, words);
}

function activity({ policy, now, last_decision: decided, last_reward: rewarded }) {
  const since = (noun, time) => time !== null && `last ${noun} ${duration(now - time)} ago`;
  return [`${policy} policy`, since("decision", decided), since("reward", rewarded)].filter(Boolean).join(" · ");
}

function notes({ lift, notes: all }) {
  const meaning = "The baseline is what you would have chosen without driftarm.";
  const units = lift && lift.policy.units + lift.baseline.units;
  const size = units && `Measured on ${plural(units, "unit")}, since the lift was last reset.`;
  return hint(withCode([size, ...all, meaning].filter(Boolean).join(" ")));
}

function figures({ figures: all, pending, reward_before: before, span_lift: lift }) {
  // These two are the means that the headline compares.
  const group = (name, { mean }) => [name, amount(mean), "mean per unit, while both ran"];
  const compared = lift && lift.difference !== null;
  const tiles = [
    ["Decisions", count(all.decisions), all.imported ? `live; ${count(all.imported)} imported are left out` : "made live"],
    ["Rewarded", count(all.rewarded), all.refused ? `${plural(all.refused, "reward")} refused` : "decisions that got a reward"],
    ["Reward", amount(all.reward), before === null ? "mean per decision" : `per decision; ${amount(before)} before`],
    compared && group("Policy's reward", lift.policy),
    compared && group("Baseline's reward", lift.baseline),
    ["Estimated regret", amount(all.estimated_regret), "reward missed, in total"],
    ["Backlog", count(pending), "rewards to learn, right now"],
  ];
  return tiles.filter(Boolean).map(([name, value, meaning]) =>
    el("div", {}, el("dt", {}, name), el("dd", { class: "value" }, value), el("dd", { class: "hint" }, meaning)));
}

function actions({ actions: commonest, other }, colors) {
  const all = other ? [...commonest, other] : commonest;
  if (!all.length) return hint("No decisions in this span.");
  const rows = all.map(({ id, share, decisions, reward }) => {
    const color = colors.get(id) ?? OTHER;
    const name = el("span", { class: "swatch", style: `--swatch:${color}` }, id === null ? el("i", {}, "other actions") : actionName(id));
    return [name, [bar(share, color), percent(share)], count(decisions), amount(reward)];
  });
  return [
    hint("Actions are played in different contexts, so the means do not say which is best."),
    table(["Action", "Share", "Decisions", "Mean reward"], rows),
  ];
}

function marks(all) {
  if (!all.length) return hint("None in this span.");
  const change = ({ key, before, after }) => el("code", {}, `${key}: ${JSON.stringify(before)} → ${JSON.stringify(after)}`);
  const item = ({ time, reason, changes }) =>
    el("li", {}, el("span", { class: "soft" }, moment(time)),
      el("span", {}, withCode(reason), el("span", { class: "changes" }, changes.slice(CHANGES_IN_REASON).map(change))));
  return [hint("Newest first. Each is a dotted line on the charts."), el("ol", { class: "dated" }, [...all].reverse().map(item))];
}
