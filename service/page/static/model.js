// The view of how good the live model is, what it reads and what came before it.

import { ask } from "./api.js";
import { coverageChart } from "./charts.js";
import { card, el, figures, note, pill, table } from "./elements.js";
import { count, day, heading, percent } from "./words.js";

const TOP_FEATURES = 6;
const AIM = "The share of hidden sales inside their range. The aim is 80%; small groups swing by chance.";
const GOOD_RANGE =
  "A good range holds about 80% of sales and is narrow. Its width is a share of the going rate. " +
  "Half of all going rates miss by less than the typical miss.";

export async function modelView(model) {
  const [{ features }, { models }] = await Promise.all([ask("features"), ask("models")]);
  const { scores, sales, first_day, last_day } = model.card;
  const span = first_day ? ` from ${day(first_day)} to ${day(last_day)}` : "";
  const learned = `Version ${model.version} learned from ${count(sales, "sale")}${span}.`;
  const tested = `${scores.held_out === "newest" ? "the newest" : "a random"} ${count(scores.model.sales, "sale")}`;
  return el(
    "div.stack",
    el(
      "section.card",
      el("h1", "How good are the ranges?"),
      note(`${learned} The scores come from a trial in which ${tested} were hidden from it.`),
      figures({
        "Sold in range": percent(scores.model.coverage),
        "Typical miss": percent(scores.model.median_error, 1),
        "Range width": percent(scores.model.width),
      }),
    ),
    card("Beside simple rules", GOOD_RANGE, comparison(scores)),
    el(
      "div.pair",
      scores.by_group.length && card(`In range, by ${scores.group_column}`, AIM, coverageChart(scores.by_group)),
      card("In range, by price", AIM, coverageChart(scores.by_band)),
    ),
    el(
      "div.pair",
      card("What it relies on most", "Each signal's share of what the model learned.", reliance(features)),
      card("Versions", "Every training makes one. The live one gives the prices.", versions(models)),
    ),
  );
}

function comparison({ model, baselines, group_column }) {
  const names = { "overall median": "Median of all sales", "group median": `Median by ${group_column}` };
  const row = (name, { coverage, width, median_error, within_10 }) => [
    name,
    percent(coverage),
    percent(width),
    percent(median_error, 1),
    percent(within_10),
  ];
  const rules = Object.entries(baselines)
    .toReversed()
    .map(([name, scores]) => row(names[name] ?? heading(name), scores));
  return table(
    ["Method", "In range", "Range width", "Typical miss", "Within 10%"],
    [row("This model", model).map((text) => el("b", text)), ...rules],
    ".numbers",
  );
}

function reliance(features) {
  const rows = features
    .toSorted((a, b) => b.importance - a.importance)
    .map(({ about, importance }) => [about, percent(importance)]);
  const [top, rest] = [rows.slice(0, TOP_FEATURES), rows.slice(TOP_FEATURES)];
  const headings = ["Signal", "Share"];
  return [
    table(headings, top),
    rest.length && el("details", el("summary", `${rest.length} more`), table(headings, rest)),
  ];
}

function versions(models) {
  return table(
    ["Version", "In range", "Typical miss"],
    models
      .toReversed()
      .map(({ version, live, created_at, verdict, card }) => [
        [
          el("b", `Version ${version} `),
          live && pill("ok", "Live"),
          el("small", `${day(created_at)}, on ${count(card.sales, "sale")}. ${verdict}`),
        ],
        percent(card.scores.model.coverage),
        percent(card.scores.model.median_error, 1),
      ]),
    ".numbers",
  );
}
