// Every chart. plotly.js reads tags and links in its labels, so each one from the service goes through `asText`.

import { el } from "./elements.js";
import { colours, config, template } from "./look.js";
import { change, count, day, percent } from "./words.js";

const AIM = 0.8;
const LONGEST_LABEL = 20; // leaves room for the bars on a phone
const LETTER = 9; // pixels, at most
const plotlyLoaded = new Promise((loaded) => addEventListener("DOMContentLoaded", loaded));

const asText = (label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shorten = (label) =>
  [...label].length > LONGEST_LABEL ? `${[...label].slice(0, LONGEST_LABEL - 1).join("")}…` : label;
const hover = (texts) => ({ hoverinfo: "text", hovertext: texts.map(asText) });
const rule = (x, line) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line });
const inRange = ({ coverage, sales }) => `${percent(coverage)} of ${count(sales, "sale")} in range`;
const dashed = { color: colours.ink, width: 1, dash: "dot" };

/** Drawn once it has a width, and again when that changes. `said` is what it shows, for those who cannot see it. */
function chart(said, height, data, layout) {
  const node = el("div.chart", { role: "img", "aria-label": said.join("; ") });
  node.style.height = `${height}px`;
  new ResizeObserver(async () => {
    await plotlyLoaded;
    const width = node.clientWidth;
    if (width)
      Plotly.react(
        node,
        data,
        { ...structuredClone(layout), template, width, height },
        { ...config, responsive: false },
      );
  }).observe(node);
  return node;
}

/** A row for each label, with its figure at the right. Rows go by number, as two labels may be alike once shortened. */
function rows({ labels, figures = [], said }, series, layout) {
  const y = labels.map((_, row) => row);
  const ticktext = labels.map((label) => asText(shorten(label)));
  const yaxis = {
    tickvals: y,
    ticktext,
    range: [y.length - 0.5, -0.5],
    showgrid: false,
    zeroline: false,
    ticklabelstandoff: 8,
  };
  const r = 8 + LETTER * Math.max(0, ...figures.map((text) => text.length));
  const place = { xref: "paper", x: 1, xanchor: "right", xshift: r, showarrow: false, font: { color: colours.ink } };
  const annotations = figures.map((text, row) => ({ ...place, text, y: row }));
  const bars = series.map((own) => ({ type: "bar", orientation: "h", y, width: 0.62, ...hover(said), ...own }));
  const height = 28 * y.length + (layout.showlegend ? 70 : 34);
  return chart(said, height, bars, {
    yaxis,
    annotations,
    margin: { r },
    minreducedwidth: 24,
    barmode: "overlay",
    ...layout,
  });
}

/** `sales` are `{ price, said }`, the most alike first. */
export function rangeChart({ q10, q50, q90 }, sales) {
  const prices = sales.map((sale) => sale.price);
  const [low, high] = [Math.min(q10, ...prices), Math.max(q90, ...prices)];
  const band = { ...rule(q10, { width: 0 }), type: "rect", x1: q90, fillcolor: colours.tint };
  const marker = { size: 11, color: colours.ink, line: { color: "#fff", width: 1.5 } };
  const dots = {
    mode: "markers",
    x: prices,
    y: prices.map((_, rank) => rank),
    marker,
    ...hover(sales.map((sale) => sale.said)),
  };
  return chart(["The range, with the prices of similar sales on it"], 130, [dots], {
    xaxis: {
      range: [Math.max(low - 0.1 * (high - low), 0), high + 0.1 * (high - low)],
      tickangle: 0,
      tickformat: ",~f",
      nticks: 5,
      zeroline: false,
    },
    yaxis: { visible: false, range: [prices.length + 0.5, -1.5] },
    shapes: [band, rule(q50, { color: colours.main, width: 3 })].map((shape) => ({ ...shape, layer: "below" })),
  });
}

/** `effects` are `{ label, factor }`. Bars are in logs, so that doubling and halving are equally long. */
export function effectChart(effects) {
  const labels = effects.map(({ label }) => label);
  const figures = effects.map(({ factor }) => change(factor - 1));
  const x = effects.map(({ factor }) => Math.log(factor));
  const marker = { color: x.map((size) => (size < 0 ? colours.against : colours.main)) };
  const said = labels.map((label, row) => `${label}: ${figures[row]}`);
  return rows({ labels, figures, said }, [{ x, marker }], { xaxis: { showticklabels: false, showgrid: false } });
}

export function coverageChart(segments) {
  const labels = segments.map(({ name }) => name);
  const figures = segments.map(({ coverage }) => percent(coverage));
  const said = segments.map((segment) => `${segment.name}: ${inRange(segment)}`);
  return rows({ labels, figures, said }, [{ x: segments.map(({ coverage }) => coverage), marker: { opacity: 0.45 } }], {
    xaxis: { range: [0, 1], tickvals: [0, AIM], tickformat: ".0%", showgrid: false },
    shapes: [rule(AIM, dashed)],
  });
}

export function histogramChart({ labels, training, live }) {
  const said = labels.map(
    (label, row) => `${label}: ${percent(live[row], 1)} now, ${percent(training[row], 1)} in training`,
  );
  const was = { name: "Past sales", x: training, width: 0.78, marker: { color: colours.plain, opacity: 0.6 } };
  const now = { name: "Priced lately", x: live, width: 0.34, marker: { color: colours.main } };
  const legend = { xref: "container", yref: "container", yanchor: "top", itemclick: false, itemdoubleclick: false };
  const layout = {
    showlegend: true,
    legend,
    margin: { t: 36, r: 16 },
    xaxis: { tickformat: ".0%", nticks: 4, tickangle: 0 },
  };
  return rows({ labels, said }, [was, now], layout);
}

function overTime(points, values, said, series, layout) {
  const x = points.map((point) => point.day);
  const margin = 3 * 86_400_000; // so that even a single day has days around it on the axis
  const xaxis = {
    type: "date",
    range: [Date.parse(x[0]) - margin, Date.parse(x.at(-1)) + margin],
    tickformat: "%-d %b",
    nticks: 5,
    showgrid: false,
  };
  const texts = points.map((point, at) => `${day(point.day)}: ${said[at]}`);
  const line = {
    mode: "lines+markers",
    x,
    y: values,
    line: { color: colours.main },
    marker: { size: 5 },
    ...hover(texts),
    ...series,
  };
  return chart(texts, 220, [line], { xaxis, ...layout });
}

export function coverageOverTime(periods) {
  const values = periods.map(({ coverage }) => coverage);
  const reach = (end) => periods.map(({ coverage, coverage_interval }) => Math.abs(coverage_interval[end] - coverage));
  const error_y = { array: reach(1), arrayminus: reach(0), color: colours.tint, thickness: 5, width: 0 };
  return overTime(
    periods,
    values,
    periods.map(inRange),
    { error_y },
    {
      yaxis: { range: [0, 1.05], dtick: 0.2, tickformat: ".0%" },
      shapes: [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: AIM, y1: AIM, line: dashed }],
    },
  );
}

export function adjustmentOverTime(days) {
  const values = days.map(({ adjustment }) => adjustment);
  const reach = 1.15 * Math.max(0.02, ...values.map(Math.abs)); // a quiet market should look quiet
  const said = days.map(({ adjustment, sales }) => `${change(adjustment)}, ${count(sales, "sale")}`);
  return overTime(days, values, said, {}, { yaxis: { range: [-reach, reach], tickformat: ".1~%" } });
}
