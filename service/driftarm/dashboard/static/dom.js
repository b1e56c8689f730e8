// Building and updating elements. Strings only ever become text nodes, so users' text cannot become markup.

export const find = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/**
 * Make the target's children like these, changing only what differs, so that focus and selection survive a refresh.
 * A child with a `data-key` keeps its element wherever it moves, so that focus stays on the same thing.
 */
export function fill(target, ...children) {
  patchChildren(target, el("div", {}, children));
}

function patchChildren(target, model) {
  const olds = new Map();
  for (const node of target.childNodes) olds.set(keyOf(node), [...(olds.get(keyOf(node)) ?? []), node]);
  const wanted = [...model.childNodes].map((fresh) => {
    const old = olds.get(keyOf(fresh))?.shift();
    if (old?.nodeName !== fresh.nodeName) return fresh;
    patch(old, fresh);
    return old;
  });
  const kept = new Set(wanted);
  for (const node of [...target.childNodes]) if (!kept.has(node)) node.remove();
  // An element that is moved loses its focus, so the others move around it.
  let next = target.firstChild;
  for (const node of wanted) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else target.insertBefore(node, next);
  }
}

const keyOf = (node) => node.dataset?.key;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType === Node.TEXT_NODE) {
    if (!isBeingCopied(old, fresh)) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patchChildren(old, fresh);
}

/** A warning's counts change at each refresh. They wait while it is selected, but a different warning does not. */
function isBeingCopied(old, fresh) {
  const selection = getSelection();
  const words = (node) => node.data.replace(/\d[\d.,]*/g, "");
  const selected = !selection.isCollapsed && selection.containsNode(old, true);
  return selected && old.parentElement.closest(".warnings") && words(old) === words(fresh);
}

/** Text in which `backticks` mark code, as they do in the service's messages. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", {}, part) : part));

/** `keys` are for rows that hold a control, and may move. */
export function table(headings, rows, keys = []) {
  const head = el("thead", {}, el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading))));
  const body = rows.map((cells, i) => el("tr", { "data-key": keys[i] }, cells.map((cell) => el("td", {}, cell))));
  return el("table", {}, head, el("tbody", {}, body));
}

export const bar = (part, color = "var(--accent)") =>
  el("span", { class: "bar" }, el("span", { style: `width:${(100 * part).toFixed(1)}%;background:${color}` }));

export const hint = (...children) => el("p", { class: "hint" }, children);

export const failure = (error, lead = "") => el("p", { class: "error" }, lead, withCode(error.message));
