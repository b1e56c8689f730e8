// Users' text reaches the page only as textContent, or escaped where Plotly would read it as markup.
const REFRESH_MS = 2000;
const TIME_FORMATS = { "10m": "%X", "6h": "%H:%M", "7d": "%a %H:%M" };
const COLORS = ["#4e79d9", "#f29e4c", "#3fb08a", "#d9607a", "#9575d1", "#57b6d9"];

const query = new URLSearchParams(location.search);
const span = query.get("span") ?? "10m";
const sections = new Map();

const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const dates = (seconds) => seconds.map((second) => new Date(1000 * second));
const escaped = (text) => text.replace(/[<>&%]/g, (character) => `&#${character.charCodeAt(0)};`);
const count = (value) => value.toLocaleString();
const amount = (value) =>
  value.toLocaleString(undefined, { maximumSignificantDigits: 3, notation: Math.abs(value) < 1e6 ? "standard" : "compact" });
const percent = (share) => share.toLocaleString(undefined, { style: "percent", maximumFractionDigits: 1 });

function item(text, swatch = "") {
  const element = Object.assign(document.createElement("li"), { textContent: text, title: text });
  element.style.setProperty("--swatch", swatch);
  return element;
}

function chart(element, traces, restarts, yaxis) {
  const line = { color: theme("soft"), width: 1, dash: "dot" };
  const layout = {
    margin: { l: 44, r: 8, t: 8, b: 22 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { color: theme("soft"), size: 11, family: "system-ui, sans-serif" },
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: { bgcolor: theme("card"), namelength: 40 },
    xaxis: { type: "date", showgrid: false, nticks: 5, tickformat: TIME_FORMATS[span], hoverformat: "%b %e %X", fixedrange: true },
    yaxis: { gridcolor: theme("line"), zerolinecolor: theme("line"), nticks: 5, ticklabelstandoff: 4, fixedrange: true, ...yaxis },
    shapes: dates(restarts).map((x) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line })),
  };
  Plotly.react(element, traces, layout, { displayModeBar: false, responsive: true });
}

function drawCharts(section, panel) {
  const x = dates(panel.times);
  const mode = x.length > 2 ? "lines" : "lines+markers";
  const curve = (name, y, color) => ({ name, x, y, mode, connectgaps: true, line: { color, width: 2 } });
  chart(section.querySelector(".reward"), [curve("Reward", panel.reward, COLORS[0])], panel.restarts, {});
  const regret = { ...curve("Regret", panel.regret, COLORS[3]), fill: "tozeroy", fillcolor: `${COLORS[3]}22` };
  chart(section.querySelector(".regret"), [regret], panel.restarts, { rangemode: "tozero" });

  const areas = panel.shares.map(([action, y], i) => ({
    name: escaped(action), x, y, mode, hovertemplate: `${escaped(action)}: %{y}<extra></extra>`,
    stackgroup: "shares", stackgaps: "interpolate",
    line: { color: COLORS[i], width: 0 }, fillcolor: `${COLORS[i]}d0`,
  }));
  chart(section.querySelector(".shares"), areas, panel.restarts, { range: [0, 1], tickformat: ".0%", dtick: 0.5 });
  section.querySelector(".legend").replaceChildren(...panel.shares.map(([action], i) => item(action, COLORS[i])));
}

function draw(section, panel) {
  const { stats, warnings } = panel;
  const learning = panel.reward.some((value) => value !== null);
  const active = panel.times.length > 0;
  const texts = {
    name: panel.name,
    policy: panel.policy,
    health: warnings.length ? "Needs a look" : learning ? "Learning" : active ? "Awaiting rewards" : "Idle",
    decisions: count(stats.decisions),
    rewarded: panel.rewarded_share === null ? "–" : percent(panel.rewarded_share),
    reward: stats.learned ? amount(stats.reward_sum / stats.learned) : "–",
    regret: amount(stats.estimated_regret),
    restarts: count(stats.restarts),
    pending: count(stats.pending),
  };
  for (const element of section.querySelectorAll("[data-text]")) element.textContent = texts[element.dataset.text];
  section.classList.toggle("idle", !active);
  section.classList.toggle("warned", warnings.length > 0);
  section.querySelector(".warnings").replaceChildren(...warnings.map((warning) => item(warning)));
  if (active) drawCharts(section, panel);
}

function show({ panels, next }) {
  for (const [name, section] of sections) {
    if (!panels.some((panel) => panel.name === name)) {
      section.querySelectorAll("figure > div").forEach((element) => Plotly.purge(element));
      sections.delete(name);
    }
  }
  const wanted = panels.map(({ name }) => {
    if (!sections.has(name)) sections.set(name, document.querySelector("#panel").content.cloneNode(true).children[0]);
    return sections.get(name);
  });
  const main = document.querySelector("main");
  if (wanted.length !== main.children.length || wanted.some((section, i) => section !== main.children[i])) {
    main.replaceChildren(...wanted);
  }
  panels.forEach((panel, i) => draw(wanted[i], panel));
  Object.assign(document.querySelector("#next"), { hidden: !next, href: link({ after: next }) });
}

function link(changes) {
  return `?${new URLSearchParams({ ...Object.fromEntries(query), ...changes })}`;
}

async function refresh() {
  const status = document.querySelector("#status");
  try {
    // From the origin, because a page opened with a password in its address may not fetch relative to it.
    const reply = await fetch(`${location.origin}${location.pathname}/data${link({ span })}`);
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error.message);
    show(body);
    Object.assign(status, { className: "", textContent: `Updated ${new Date().toLocaleTimeString()}` });
  } catch (error) {
    Object.assign(status, { className: "failed", textContent: `Not updating: ${error.message}` });
  }
  setTimeout(refresh, REFRESH_MS);
}

for (const anchor of document.querySelectorAll("[data-span]")) {
  anchor.href = link({ span: anchor.dataset.span });
  if (anchor.dataset.span === span) anchor.setAttribute("aria-current", "true");
}
Object.assign(document.querySelector("#first"), { hidden: !query.get("after"), href: link({ after: "" }) });
refresh();
