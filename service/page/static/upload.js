// A spreadsheet in, the same spreadsheet back with its ranges.

import { send } from "./api.js";
import { card, cautions, el, fill } from "./elements.js";
import { count, whole } from "./words.js";

export function uploadCard() {
  const outcome = el("div", { role: "status" });
  const input = el("input", { type: "file", "aria-label": "Spreadsheet to price", onchange: upload });

  async function upload() {
    const [file] = input.files;
    if (!file) return;
    URL.revokeObjectURL(outcome.querySelector("a")?.href);
    outcome.replaceChildren(`Pricing ${file.name}…`);
    await fill(outcome, () => priced(file));
    input.value = ""; // or choosing the same file again, once corrected, would do nothing
  }

  return card(
    "Price a spreadsheet",
    "Excel or CSV, one item a row, with headings like the fields above.",
    input,
    outcome,
  );
}

async function priced(file) {
  const reply = await send(`predict/file?${new URLSearchParams({ name: file.name })}`, file);
  const summary = JSON.parse(reply.headers.get("X-Priced"));
  const { rows, priced, not_priced, first_problem, with_cautions, warnings } = summary;
  const [ending] = reply.headers.get("Content-Disposition").match(/\.\w+(?="$)/);
  const name = `${file.name.replace(/\.\w+$/, "")}-priced${ending}`;
  const link = el("a", { href: URL.createObjectURL(await reply.blob()), download: name }, name);
  link.click();
  const skipped = not_priced
    ? [`${count(not_priced, "row")} could not be priced; the column not_priced says why. The first is ${first_problem}`]
    : [];
  const kinds = Object.entries(summary.cautions).map(([kind, rows]) => `${kind} (${whole(rows)})`);
  const careful = with_cautions
    ? [`The column cautions has a word on ${count(with_cautions, "row")}: ${kinds.join("; ")}.`]
    : [];
  return el(
    "div.stack",
    el(
      "p",
      `Priced ${whole(priced)} of ${count(rows, "row")}, and saved as `,
      link,
      ". Its columns q10, q50 and q90 are the low, the going rate and the high.",
    ),
    cautions([...warnings, ...skipped, ...careful]),
  );
}
