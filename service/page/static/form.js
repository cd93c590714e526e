// The form for an item, made from the live model's fields.

import { el } from "./elements.js";
import { fold, heading } from "./words.js";

/** The form's fields, with `inputs` by column name and `read()` for the item that they hold. */
export function itemFields(model) {
  const fields = model.fields.filter((field) => field.used && field.type !== "vector"); // nobody types an embedding
  const inputs = new Map(fields.map((field) => [field.name, control(field)]));
  const labels = fields.map((field, at) => {
    const input = inputs.get(field.name);
    const hint = field.name === model.date ? "today, if empty" : field.unit;
    const list = field.type === "category" && el("datalist", { id: `suggestions-${at}` });
    if (list) {
      input.setAttribute("list", list.id);
      input.onfocus = () =>
        list.replaceChildren(...suggestions(model, field, inputs).map((label) => new Option("", label)));
    }
    const name = el(
      "span",
      field.name === model.date ? "To sell on" : heading(field.name),
      hint && el("small", ` (${hint})`),
    );
    return el(["text", "date"].includes(field.type) ? "label.wide" : "label", name, input, list);
  });
  // A number goes as a number: as text, it would be read by the decimal mark of the imported files.
  const value = (input) => (input.type === "number" ? input.valueAsNumber : input.value);
  const read = () =>
    Object.fromEntries([...inputs].filter(([, i]) => i.value.trim()).map(([name, i]) => [name, value(i)]));
  return { node: el("div.fields", labels), inputs, read };
}

function control({ type, levels }) {
  if (type === "grade")
    return el(
      "select",
      new Option("Not known", ""),
      levels.toReversed().map((level) => new Option(level, level)),
    );
  if (type === "number") return el("input", { type, step: "any" });
  return el("input", { type: type === "date" ? type : "text", autocomplete: "off" });
}

/** The commonest labels. Once a brand is chosen, only that brand's models, and only those models' references. */
function suggestions(model, field, inputs) {
  const [labels, parents] = [model.card.suggestions, model.card.parents].map((byColumn) =>
    new Map(Object.entries(byColumn ?? {})).get(field.name),
  );
  const chosen = inputs.get(field.within)?.value;
  const narrowed = chosen && parents ? labels.filter((_, at) => fold(parents[at]) === fold(chosen)) : [];
  return [...new Set(narrowed.length ? narrowed : labels)];
}
