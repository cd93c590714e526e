// The view of whether the ranges can still be trusted: the skew report, in plain words.

import { ask } from "./api.js";
import { adjustmentOverTime, coverageOverTime, histogramChart } from "./charts.js";
import { card, cautions, el, note, pill, table, withDetail } from "./elements.js";
import { count, heading, percent, whole } from "./words.js";

const STATUSES = {
  ok: "Steady",
  moved: "Shifted a little",
  drift: "Changed",
  skew: "Fault",
  not_enough_data: "Too few yet",
};
const VERDICTS = {
  ok: ["No sign of trouble", "The items being priced look like the sales that the model learned from."],
  drift: [
    "Something has changed",
    "The items being priced, or what they sell for, have moved. If the change is real and not a fault in the data, import recent sales and train again.",
  ],
  skew: [
    "Some prices do not add up",
    "Working out recent prices again gave other numbers. That is a fault in the service: tell whoever runs it.",
  ],
  not_enough_data: ["Too early to tell", "This check starts once 100 items have been priced."],
};
const PREDICTIONS = { q50: "Going rate", "q90 / q10": "High divided by low" };
const NO_SALES =
  "No sales have been reported since training. Import new ones, or have your shop send them, and this fills in.";

const status = (name) => pill(name, STATUSES[name]);

export async function healthView(model) {
  const report = await ask("skew");
  const { outcomes } = report;
  const [title, advice] = VERDICTS[report.status];
  const findings = [...report.columns, ...report.predictions, ...report.features];
  const alarms = findings.filter((finding) => ["skew", "drift"].includes(finding.status));
  const roots = alarms.filter((finding) => !finding.causes.length || report.columns.includes(finding));
  const { history } = model.market;
  return el(
    "div.stack",
    el(
      "section.card",
      el("h1", title),
      el("p", advice),
      cautions(roots.map((finding) => finding.reason)),
      checks(report, findings),
    ),
    el(
      "div.pair",
      card(
        "Sold in range, over time",
        outcomes.sales ? "The aim is 80%. Pale bars show how far chance could move each point." : NO_SALES,
        outcomes.sales && coverageOverTime(outcomes.over_time),
      ),
      card(
        "Market adjustment",
        history.length ? "How far the sales since training have moved the going rates." : NO_SALES,
        history.length && adjustmentOverTime(history),
      ),
    ),
    report.compared && el("div.pair", details(report.columns), histograms(model, report)),
  );
}

function checks({ rows, outcomes, replay }, findings) {
  const items = ["drift", "not_enough_data"].find((name) => findings.some((finding) => finding.status === name));
  const again = replay.mismatched ? "skew" : replay.checked ? "ok" : "not_enough_data";
  const differed = `${whole(replay.mismatched)} of ${whole(replay.checked)} differed.`;
  return table(
    ["Check", "Result"],
    [
      [withDetail("Are the items like past sales?", `${count(rows, "item")} priced lately.`), status(items ?? "ok")],
      [withDetail("Do they sell inside their ranges?", `${heading(outcomes.reason)}.`), status(outcomes.status)],
      [withDetail("Is a price the same when worked out again?", differed), status(again)],
    ],
  );
}

function details(columns) {
  const row = (each) => [
    heading(each.name),
    percent(each.missing.live),
    percent(each.unseen.live),
    status(each.status),
  ];
  const rows = table(["Detail", "Left empty", "Never seen", "Result"], columns.map(row), ".numbers");
  return card("Each detail of the items", "Among those priced lately.", rows);
}

function histograms(model, { columns, predictions, features }) {
  const groups = {
    "Details of the items": columns,
    "Prices given": predictions,
    "Signals that the model works out": features,
  };
  const findings = Object.values(groups).flat();
  const name = (finding) => (predictions.includes(finding) && PREDICTIONS[finding.name]) || heading(finding.name);
  const option = (finding) => new Option(`${name(finding)} (${STATUSES[finding.status].toLowerCase()})`);
  const choice = el(
    "select",
    { "aria-label": "What to compare", onchange: draw },
    Object.entries(groups).map(([label, group]) => el("optgroup", { label }, group.map(option))),
  );
  const place = el("div.stack");
  function draw() {
    const finding = findings[choice.selectedIndex];
    const isText =
      columns.includes(finding) && model.fields.some((field) => field.name === finding.name && field.type === "text");
    place.replaceChildren(
      histogramChart(finding.histogram),
      note(`${finding.reason}.${isText ? " Text is compared by its length." : ""}`),
    );
  }
  draw();
  return card("Then and now", "The share of items with each value.", choice, place);
}
