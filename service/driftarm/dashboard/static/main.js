// Shows the view that the address names, and keeps it fresh.
import { call, storedKey } from "./api.js";
import * as bandit from "./bandit.js";
import * as banner from "./banner.js";
import { onBudgetSearch } from "./budgets.js";
import { el, fill, find, withCode } from "./dom.js";
import * as list from "./list.js";
import { askForKey, complaint, onKeyChange, showIdentity } from "./sign-in.js";

const VIEWS = ["sign-in", "missing", "list", "bandit"];

let identity = null;
let timer;
let turn = 0; // a reply is dropped if the reader has moved on since it was asked for

function reveal(view) {
  for (const each of VIEWS) find(`#${each}`).hidden = each !== view;
}

function signIn(message) {
  turn += 1;
  clearTimeout(timer);
  banner.forget();
  reveal("sign-in");
  askForKey(message);
}

async function refresh() {
  const mine = ++turn;
  const query = new URLSearchParams(location.search);
  const view = query.get("bandit") ? bandit : list;
  clearTimeout(timer);
  try {
    if (!identity) {
      const found = await call("dashboard/whoami");
      if (mine !== turn) return;
      showIdentity(found);
      if (complaint(found)) return signIn(storedKey() && complaint(found, { workedBefore: true }));
      identity = found;
    }
    const data = await view.load(query);
    if (mine !== turn) return;
    reveal(view.ID);
    await view.show(data, identity);
    if (mine !== turn) return;
    banner.fresh();
  } catch (error) {
    if (mine !== turn) return;
    await explain(error, view, mine);
    if (mine !== turn) return;
  }
  timer = setTimeout(() => document.hidden || refresh(), view.REFRESH_MS);
}

async function explain(error, view, mine) {
  if (error.code && [401, 403].includes(error.status)) {
    // The service's keys may have changed since the sign-in.
    const found = await call("dashboard/whoami").catch(() => null);
    if (mine !== turn) return;
    if (found && complaint(found)) {
      identity = null;
      showIdentity(found);
      return signIn(storedKey() && complaint(found, { workedBefore: true }));
    }
  }
  if (view !== bandit || !error.code || error.status >= 500) return banner.stale(error);
  banner.forget();
  reveal("missing");
  const back = el("a", { href: "dashboard" }, "← All bandits");
  fill(find("#missing"), el("h1", {}, "This bandit cannot be shown"), el("p", {}, withCode(error.message)), back);
}

const resume = () => find("#sign-in").hidden && refresh();

onKeyChange(() => {
  identity = null;
  reveal(null);
  refresh();
});
onBudgetSearch(refresh);
find("#change-key").onclick = () => signIn();
find("#spans").onclick = (event) => {
  const link = event.target.closest("a");
  if (!link || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  refresh();
};
document.addEventListener("visibilitychange", () => document.hidden || resume());
document.addEventListener("bandit-changed", resume);
refresh();
