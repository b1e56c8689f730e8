// An action keeps its colour as its rank changes, and from one span to another.

const PALETTE = ["#4e79d9", "#f0a04b", "#3fb08a", "#d9607a", "#9575d1", "#57b6d9", "#b5b842", "#a9744f", "#e58fc8", "#2c7f86"];
export const OTHER = "#aab1bf";

const given = new Map(); // by action, with the one shown longest ago first

/** The colours of the actions now shown. Once all are taken, a new action takes that of one which is long gone. */
export function colorsOf(ids) {
  for (const id of ids.filter((each) => given.has(each))) {
    const color = given.get(id);
    given.delete(id);
    given.set(id, color);
  }
  for (const id of ids.filter((each) => !given.has(each)).sort()) {
    const taken = [...given.values()];
    const gone = [...given.keys()].find((each) => !ids.includes(each));
    const free = PALETTE.find((color) => !taken.includes(color));
    given.set(id, free ?? given.get(gone) ?? PALETTE[given.size % PALETTE.length]);
    if (!free) given.delete(gone);
  }
  return new Map(ids.map((id) => [id, given.get(id)]));
}
