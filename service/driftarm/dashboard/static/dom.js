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

/** Make the target's children like these, changing only what differs, so that focus and selection survive a refresh. */
export function fill(target, ...children) {
  patchChildren(target, el("div", {}, children));
}

function patchChildren(target, model) {
  const [olds, fresh] = [[...target.childNodes], [...model.childNodes]];
  fresh.forEach((node, i) => (olds[i] ? patch(olds[i], node) : target.append(node)));
  olds.slice(fresh.length).forEach((node) => node.remove());
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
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

export function table(headings, rows) {
  const head = el("thead", {}, el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading))));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell))));
  return el("table", {}, head, el("tbody", {}, body));
}

export const bar = (part, color = "var(--accent)") =>
  el("span", { class: "bar" }, el("span", { style: `width:${(100 * part).toFixed(1)}%;background:${color}` }));

export const hint = (...children) => el("p", { class: "hint" }, children);
