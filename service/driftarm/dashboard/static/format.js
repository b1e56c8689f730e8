// Numbers, times and ids, as people read them.

const NONE = "–";
const LABEL_LETTERS = 28;

const number = (value, options) => (value == null ? NONE : value.toLocaleString(undefined, options));

export const count = (value) => number(value, { maximumFractionDigits: 0 });
export const percent = (share) => number(share, { style: "percent", maximumFractionDigits: 1 });
export const wholePercent = (share) => number(share, { style: "percent" });
/** A rare event's rate is not rounded to 0. */
export const rate = (share) => number(share, { style: "percent", maximumSignificantDigits: share < 0.1 ? 2 : 3 });
/** A probability that is not 0 or 1 is not rounded to either. */
export const chance = (share) => (share > 0.999 && share < 1 ? `>${rate(0.999)}` : share > 0 && share < 1e-4 ? `<${rate(1e-4)}` : rate(share));
export const signed = (value) => number(value, { maximumSignificantDigits: 2, signDisplay: "exceptZero" });
export const signedPercent = (share) =>
  number(share, { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });
/** It is never much longer than eight characters, so that it fits on one line. */
export function amount(value) {
  const size = Math.abs(value);
  const notation = size >= 1e6 ? "compact" : size > 0 && size < 1e-4 ? "scientific" : "standard";
  return number(value, { maximumSignificantDigits: 3, notation });
}
/** Of money or stock, where 4,996 must not be shown as 5,000. */
export const quantity = (value) => number(value, { maximumFractionDigits: Math.abs(value) < 1 ? 4 : 2 });

/** With as many decimals as give `largest` three digits, so that a column lines up. */
export function inColumn(value, largest) {
  const decimals = largest > 0 ? Math.min(8, Math.max(0, 2 - Math.floor(Math.log10(largest)))) : 0;
  return number(value, { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, {
    month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
  });

/** For the API's own times, which are text. */
export const momentOf = (time) => moment(Date.parse(time) / 1000);

export function duration(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, each]) => seconds >= 2 * each) ?? ["second", 1];
  return plural(Math.max(0, Math.floor(seconds / length)), unit);
}

/** Finer than a `duration`, so that delays which are close can be told apart. */
export function delay(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
  const [unit, length] = units.find(([, each]) => seconds >= each) ?? ["millisecond", 0.001];
  const value = seconds / length;
  return number(value, { style: "unit", unit, unitDisplay: "long", maximumFractionDigits: value < 10 ? 1 : 0 });
}

/** A short label for each id. Of a long one it keeps the start, and the part where it leaves the id most like it. */
export function shortLabels(ids) {
  const spelled = ids.map((id) => [...id]);
  return spelled.map((letters) => {
    if (letters.length <= LABEL_LETTERS) return letters.join("");
    const others = spelled.filter((other) => other !== letters);
    const leaves = (other) => [...letters, null].findIndex((letter, i) => letter !== other[i]);
    const [parting, half] = [Math.max(0, ...others.map(leaves)), LABEL_LETTERS / 2];
    const from = parting < half ? letters.length - half : Math.max(half, Math.min(parting - 4, letters.length - half));
    const [start, rest] = [letters.slice(0, half).join(""), letters.slice(from, from + half).join("")];
    return `${start}${from > half ? "…" : ""}${rest}${from + half < letters.length ? "…" : ""}`;
  });
}

/** Without the error that binary fractions gather, so that a price of 38.75 is not 38.74999999999999. */
export const tidy = (value) => (Number.isInteger(value) ? value : Number(value.toPrecision(12)));

/** An action is an id, a number or a vector. The service's tallies have a number as its text. */
export function actionName(action) {
  if (Array.isArray(action)) return `[${action.map(tidy).join(", ")}]`;
  const hasError = typeof action === "number" || /^-?\d+\.\d*(0{8}|9{8})\d{1,3}$/.test(action);
  return hasError ? String(tidy(Number(action))) : action;
}
