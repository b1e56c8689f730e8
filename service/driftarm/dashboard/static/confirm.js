// Asks before a change is made, and keeps the question open with the cause if the change fails.
import { call } from "./api.js";
import { fill, find, withCode } from "./dom.js";

const NOTICE_MS = 5000;

const dialog = find("#confirm");
const [accept, cancel] = [find("#confirm-accept"), find("#confirm-cancel")];
let noticeTimer;

/** The request is sent only if the operator accepts. Then `done` is said, and `after` is given the reply. */
export function ask(question, path, request, done, after = () => {}) {
  const idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-"); // for each try from this dialog
  confirmThen(question, async () => {
    after(await call(path, { ...request, idempotencyKey, seconds: 30 }));
    fill(find("#done"), done);
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => fill(find("#done")), NOTICE_MS);
    document.dispatchEvent(new Event("bandit-changed"));
  });
}

function confirmThen({ title, text, verb }, change) {
  fill(find("#confirm-title"), title);
  fill(find("#confirm-text"), text);
  fill(find("#confirm-error"));
  fill(accept, verb);
  accept.onclick = async () => {
    accept.disabled = cancel.disabled = true;
    try {
      await change();
      dialog.close();
    } catch (error) {
      const doubt = error.code && error.status < 500 ? "" : " The change may still have been made, so look before you repeat it.";
      fill(find("#confirm-error"), withCode(error.message + doubt));
    } finally {
      accept.disabled = cancel.disabled = false;
    }
  };
  dialog.showModal();
}

cancel.onclick = () => dialog.close();
dialog.addEventListener("cancel", (event) => {
  if (cancel.disabled) event.preventDefault();
});
