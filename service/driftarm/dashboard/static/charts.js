// A bandit's four charts. A step in which nothing happened is a gap in each.
import { OTHER } from "./colors.js";
import { fill, find } from "./dom.js";
import { actionName, amount, percent, shortLabels, signedPercent } from "./format.js";
import { date, escaped, loadPlotly, plot, theme } from "./plot.js";

const NO_REWARDS = "No rewards were learned in this span.";

export async function drawCharts(detail, colors) {
  await loadPlotly();
  const steps = withGaps(detail);
  const x = steps.map(({ start }) => date((start + Math.min(start + detail.step, detail.now)) / 2));
  plot(find("#reward"), detail, reward(x, steps));
  plot(find("#lift"), detail, lift(x, steps));
  plot(find("#shares"), detail, shares(detail, colors));
  plot(find("#regret"), detail, regret(x, steps));
}

/** The points, with an empty one wherever some are missing. */
function withGaps({ points, step }) {
  return points.flatMap((point, i) => {
    const due = i ? points[i - 1].start + step : point.start;
    return point.start > due ? [{ start: due }, point] : [point];
  });
}

const hasAny = ({ y }) => y.some((value) => value !== null);

function curve(name, x, values, color, describe = (i) => amount(values[i])) {
  const y = values.map((value) => value ?? null);
  // A point between two gaps has no line, so it needs a dot.
  const size = y.map((_, i) => (y[i - 1] == null && y[i + 1] == null ? 5 : 0));
  return {
    name, x, y, mode: "lines+markers", cliponaxis: false, line: { color, width: 2 }, marker: { size, opacity: 1, line: { width: 0 } },
    text: y.map((value, i) => (value === null ? "" : describe(i))), hovertemplate: `${name}: %{text}<extra></extra>`,
  };
}

const legendOf = (traces) => traces.map(({ name, line }) => [name, line.color]);

function reward(x, steps) {
  const traces = [
    curve("Baseline", x, steps.map((each) => each.baseline_reward), theme("baseline")),
    curve("Policy", x, steps.map((each) => each.policy_reward), theme("accent")),
  ].filter(hasAny);
  return { traces, legend: legendOf(traces).reverse(), yaxis: { rangemode: "tozero" }, empty: NO_REWARDS };
}

function lift(x, steps) {
  // There is no ratio unless the baseline's mean is positive.
  const latest = steps.findLast((each) => each.lift || each.difference);
  const relative = !latest || Boolean(latest.lift);
  const [bands, format] = [steps.map((each) => (relative ? each.lift : each.difference)), relative ? signedPercent : amount];
  const unit = relative ? "How much more the policy earns than the baseline" : "The policy's mean reward less the baseline's";
  fill(find("#lift .hint"), `${unit}, as measured by then.`);
  if (!latest) return { traces: [], empty: "Not measured in this span. Lift needs rewards from both the policy and the baseline." };

  const color = theme("good");
  const describe = (i) => `${format(bands[i].estimate)} (${format(bands[i].low)} to ${format(bands[i].high)})`;
  const estimate = curve(relative ? "Lift" : "Difference", x, bands.map((band) => band?.estimate), color, describe);
  const runs = [[]];
  bands.forEach((band, i) => (band ? runs.at(-1).push(i) : runs.push([])));
  const outline = (along, back) => runs.flatMap((run) => [...run.map(along), ...[...run].reverse().map(back), null]);
  const interval = {
    x: outline((i) => x[i], (i) => x[i]), y: outline((i) => bands[i].high, (i) => bands[i].low),
    mode: "lines", fill: "toself", fillcolor: `${color}26`, line: { width: 1, color: `${color}40` }, hoverinfo: "skip",
  };
  const yaxis = { range: liftRange(bands.filter(Boolean)), tickformat: relative ? "+,.1~%" : "" };
  return { traces: [interval, estimate], legend: [...legendOf([estimate]), ["95% interval", `${color}40`]], yaxis };
}

/** The first intervals are so wide that they would flatten the rest, so they may run off the chart. */
function liftRange(bands) {
  const later = bands.slice(Math.floor(bands.length / 4));
  const values = [0, ...bands.map((band) => band.estimate), ...later.flatMap(({ low, high }) => [low, high])];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = 0.1 * (high - low) || 0.1;
  return [low - margin, high + margin];
}

function shares({ points, actions, other, step }, colors) {
  const busy = points.filter((point) => point.shares.length);
  const labels = shortLabels(actions.map(({ id }) => actionName(id)));
  const series = actions.map(({ id }, i) => ({ id, i, label: labels[i], color: colors.get(id) }));
  series.sort((a, b) => (a.id < b.id ? -1 : 1)); // so that the stack keeps its order as ranks change
  if (other) series.push({ i: actions.length, label: "other actions", color: OTHER });
  const traces = series.map(({ i, label, color }) => ({
    type: "bar", name: escaped(label), width: 1000 * step, marker: { color, line: { width: 0 } },
    x: busy.map(({ start }) => date(start + step / 2)), y: busy.map((point) => point.shares[i]),
    customdata: busy.map((point) => percent(point.shares[i])),
    hovertemplate: `${escaped(label)}: %{customdata}<extra></extra>`,
  }));
  const legend = series.map(({ label, color }) => [label, color]);
  return { traces, legend, yaxis: { range: [0, 1.02], tickformat: ".0%", dtick: 0.25 }, empty: "No decisions in this span." };
}

function regret(x, steps) {
  const values = steps.map((each) => (each.learned || each.estimated_regret ? each.cumulative_regret : null));
  const traces = [curve("Since the start of the span", x, values, theme("regret"))].filter(hasAny);
  return { traces, legend: legendOf(traces), yaxis: { rangemode: "tozero" }, empty: NO_REWARDS };
}
