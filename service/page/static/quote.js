// One item's range, and what it rests on.

import { effectChart, rangeChart } from "./charts.js";
import { card, cautions, el, figures, note, table, withDetail } from "./elements.js";
import { change, count, day, fold, heading, money } from "./words.js";

const MOST_EFFECTS = 8;

const detail = (column, value) => (value === undefined ? heading(column) : `${heading(column)}: ${value}`);

export function quote(model, item, answer) {
  const amount = (price) => money(price, model.currency);
  const [low, middle, high] = [answer.q10, answer.q50, answer.q90].map(amount);
  const sales = answer.comparables.map(({ price, sold_at, item: sold }) => {
    const when = sold_at && day(sold_at);
    const row = [describe(model, sold, item), withDetail(el("b", amount(price)), when)];
    return { price, row, said: [amount(price), when].filter(Boolean).join(", ") };
  });
  const { base } = answer.explanation;
  return el(
    "div.stack",
    el(
      "section.card",
      figures({ Low: low, "Going rate": middle, High: high }, ".range"),
      rangeChart(answer, sales),
      el("p", `Expect 8 in 10 items like this to sell between ${low} and ${high}. Each dot is a similar sale.`),
      note(grounds(answer.evidence)),
      cautions(answer.warnings),
    ),
    el(
      "div.pair",
      card(
        "What moves the price",
        `Starting from ${amount(base)} for an unknown item.`,
        effectChart(effects(item, answer.explanation)),
      ),
      card(
        "Similar sales",
        "The most alike first, and how each differs.",
        table(
          ["Item", "Sold for"],
          sales.map((sale) => sale.row),
        ),
      ),
    ),
  );
}

/** A sale goes by its first two labels. Its other details are given where they are not the item's own. */
function describe(model, sold, item) {
  const known = Object.entries(sold).filter(([, value]) => value !== null);
  const isLabel = ([column]) => model.fields.some(({ name, type }) => name === column && type === "category");
  const naming = known.filter(isLabel).slice(0, 2);
  const differing = known.filter((entry) => !naming.includes(entry) && fold(entry[1]) !== fold(item[entry[0]]));
  const name = naming.map(([, label]) => label).join(" ") || "A past sale";
  return withDetail(name, differing.map(([column, value]) => detail(column, value)).join(" · "));
}

function grounds({ group, sales, last_sale, market }) {
  const alike = Object.entries(group)
    .map(([column, label]) => `${column.replaceAll("_", " ")} ${label}`)
    .join(" and ");
  const rests = alike
    ? `Based on ${count(sales, "sale")} with ${alike}`
    : `Based on the whole market of ${count(sales, "sale")}`;
  const since = market.sales
    ? ` Adjusted by ${change(market.adjustment)} for ${count(market.sales, "sale")} since training.`
    : "";
  return `${rests}${last_sale ? `, the latest on ${day(last_sale)}` : ""}.${since}`;
}

/** The largest by name and the rest as one, so that the bars still multiply to the price. */
function effects(item, { effects, market }) {
  const bars = effects
    .slice(0, MOST_EFFECTS)
    .map(({ column, factor }) => ({ label: detail(column, item[column]), factor }));
  const rest = effects.slice(MOST_EFFECTS);
  if (rest.length) bars.push({ label: "Everything else", factor: rest.reduce((all, { factor }) => all * factor, 1) });
  return [...bars, { label: "Recent market", factor: market }];
}
