// Asks before a change is made, and keeps the question open with the cause if the change fails.
import { fill, find, withCode } from "./dom.js";

const dialog = find("#confirm");
const [accept, cancel] = [find("#confirm-accept"), find("#confirm-cancel")];

/** `change` makes the change, and is called only if the operator accepts. */
export function confirmThen({ title, text, verb }, change) {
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
