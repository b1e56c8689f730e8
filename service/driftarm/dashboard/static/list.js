// The list of bandits, which the service sends with those in trouble first.
import { call, ROOT } from "./api.js";
import { ask } from "./confirm.js";
import { el, fill, find, hint, withCode } from "./dom.js";
import { actionName, amount, count, duration, percent, plural, shortLabels, wholePercent } from "./format.js";
import { isTrouble, notice, pill } from "./states.js";

export const ID = "list";
export const REFRESH_MS = 4000;
const FIRST_TRIES = 20;
const HEADINGS = ["Bandit", "State", "Lift, or what is wrong"];
const FIGURES = ["Top action, lately", "Reward, last day", "Policy's share", "Decisions in all", "Last decision"];

const search = find("#search");
let listing;

export const load = () => call("dashboard/bandits");

export function show(latest, identity) {
  listing = latest;
  const { bandits, service } = listing;
  const troubled = bandits.filter(({ state }) => isTrouble(state)).length;
  const limited = identity.bandits ? " that this key may see" : "";
  const trouble = troubled ? `, ${count(troubled)} in trouble` : "";
  const isLost = service.some(({ code }) => code === "data_lost");
  document.title = [service[0]?.label ?? (troubled && `${troubled} in trouble`), "driftarm"].filter(Boolean).join(" · ");
  fill(find("#summary"), (bandits.length > 0 || limited) && plural(bandits.length, "bandit") + limited + trouble);
  fill(find("#service-states"), service.map(notice));
  search.hidden = find("#rows").hidden = bandits.length === 0;
  find("#welcome").hidden = isLost || bandits.some(isInUse);
  find("#dismiss-losses").hidden = !isLost || Boolean(identity.bandits);
  showFirstRequests(identity.keys, bandits.map(({ name }) => name), identity.bandits);
  showRows();
}

/** The welcome stays for its second step, unless the traffic is plainly more than a first try. */
const isInUse = ({ decisions, rewarded, state }) => rewarded > 0 || decisions > FIRST_TRIES || state.code === "damaged";

function showRows() {
  const words = search.value.toLowerCase().split(/\s+/);
  const matches = ({ name, policy, state }) =>
    words.every((word) => `${name} ${policy} ${state.label}`.toLowerCase().includes(word));
  const rows = listing.bandits.filter(matches).map(row);
  const head = el("div", { class: "row head" }, [...HEADINGS, ...FIGURES].map((heading) => el("span", {}, heading)));
  fill(find("#rows"), rows.length ? [head, rows] : hint(`No bandit matches “${search.value}”.`));
}

function row({ name, state, verdict, decisions, reward, top_action: top, share, last_decision: last }) {
  // Trouble of the whole service is explained once, above the list.
  const warns = isTrouble(state) && !listing.service.some(({ code }) => code === state.code);
  const figures = [
    top && [el("span", { title: top.id }, shortLabels([actionName(top.id)])), " ", el("span", { class: "soft whole" }, wholePercent(top.share))],
    reward !== null && amount(reward),
    share !== null && percent(share),
    count(decisions),
    last !== null && `${duration(listing.now - last)} ago`,
  ];
  return el(
    "div",
    { class: "row", "data-key": name },
    el("a", { href: `?${new URLSearchParams({ bandit: name })}` }, name),
    el("span", {}, pill(state)),
    el("span", { class: warns ? "told warnings" : "told soft" }, withCode(warns ? state.cause : verdict)),
    figures.map((figure, i) => el("span", { class: figure ? "figure" : "figure none", "data-name": FIGURES[i] }, figure || "–")),
  );
}

function showFirstRequests(keys, names, allowed) {
  const key = keys ? " -H 'Authorization: Bearer CLIENT_KEY'" : "";
  const name = names.includes("default") ? "default" : (names[0] ?? allowed?.[0] ?? "default");
  const named = name === "default" ? "" : `"bandit": "${name}", `;
  const curl = (route, body) => `curl ${ROOT}${route} -H 'Content-Type: application/json'${key} \\\n  -d '{${named}${body}}'`;
  const request = '"id": "visit-1", "context": {"device": "mobile"}, "actions": [{"id": "a"}, {"id": "b"}]';
  fill(find("#first-decision"), curl("decide", request));
  fill(find("#first-reward"), curl("reward", '"id": "visit-1", "reward": 1'));
}

find("#dismiss-losses").onclick = () => {
  const text = "It goes for everyone, and so does the list of the bandits that were lost. Nothing is restored.";
  ask({ title: "Dismiss the notice?", text, verb: "Dismiss" }, "dashboard/notices/losses", { method: "DELETE" }, "Dismissed.");
};
search.value = new URLSearchParams(location.search).get("search") ?? "";
search.oninput = () => {
  history.replaceState(null, "", search.value ? `?${new URLSearchParams({ search: search.value })}` : location.pathname);
  showRows();
};
