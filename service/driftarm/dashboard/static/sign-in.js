// Asks for a key, and says what is wrong with one.
import { call, storedKey, storeKey } from "./api.js";
import { fill, find } from "./dom.js";

export const isAdmin = ({ keys, kinds }) => !keys || kinds.includes("admin");

/** Why this key cannot read the dashboard, if it cannot. */
export function complaint(identity, { workedBefore = false } = {}) {
  if (isAdmin(identity) || identity.kinds.includes("read")) return null;
  if (identity.kinds.length) return "That is a client key, which can only decide and reward. Use a read key or an admin key.";
  return workedBefore
    ? "The service no longer accepts your key. It may have been rotated, so sign in with the new one."
    : "The service does not know that key. Use one given to it as --read-key or --admin-key.";
}

export function showIdentity(identity) {
  const signedIn = identity.keys && !complaint(identity);
  find("#sign-out").hidden = !signedIn;
  find("#change-key").hidden = !signedIn || isAdmin(identity);
  document.body.classList.toggle("is-admin", isAdmin(identity));
}

export function askForKey(message) {
  find("#change-key").hidden = true;
  fill(find("#sign-in-error"), message);
  if (message && storedKey()) storeKey(null);
  find("#key").focus();
}

export function onKeyChange(changed) {
  find("#sign-in").onsubmit = async (event) => {
    event.preventDefault();
    const key = find("#key").value.trim();
    const problem = await call("dashboard/whoami", { key }).then(complaint, (error) => error.message);
    fill(find("#sign-in-error"), problem);
    if (problem) return find("#key").select();
    storeKey(key);
    find("#key").value = "";
    changed();
  };
  // Reloading leaves nothing in the page that the key had fetched.
  find("#sign-out").onclick = () => {
    storeKey(null);
    location.reload();
  };
}
