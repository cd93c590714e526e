// The view that prices an item or a spreadsheet.

import { ask } from "./api.js";
import { el, empty, fill, note, problem } from "./elements.js";
import { itemFields } from "./form.js";
import { quote } from "./quote.js";
import { uploadCard } from "./upload.js";

const COMPARABLES = 6;
const views = new Map(); // by version, so that a look at another view loses nothing that was typed

export function priceView(model) {
  if (!views.has(model.version)) views.set(model.version, build(model));
  return views.get(model.version);
}

function build(model) {
  const { node, inputs, read } = itemFields(model);
  const invitation = () =>
    empty(
      "What would it sell for?",
      el("p", "Describe an item to see its price range, the sales most like it, and what moves its price."),
      el("button.quiet", { onclick: tryExample }, "Try an example"),
    );
  const answer = el(
    "div.answer",
    { tabindex: -1, role: "region", "aria-label": "Price range", "aria-live": "polite" },
    invitation(),
  );
  const form = el(
    "form.card",
    { onsubmit: price, onreset: () => show(async () => invitation()), oninput: markOutdated },
    el("h1", "Price an item"),
    note("Fill in what you know. The more you give, the narrower the range."),
    node,
    el("div.actions", el("button", "Get the range"), el("button.quiet", { type: "reset" }, "Clear")),
  );

  function markOutdated() {
    answer.classList.toggle("outdated", !answer.querySelector(".empty"));
  }

  function show(work, failed) {
    for (const input of inputs.values()) input.ariaInvalid = null;
    answer.classList.remove("outdated");
    return fill(answer, work, failed);
  }

  async function price(event) {
    event.preventDefault();
    const item = read();
    let atFault;
    await show(
      async () => {
        if (Object.keys(item).every((name) => name === model.date))
          throw new Error("Fill in at least one detail of the item.");
        return quote(model, item, await ask(`predict?comparables=${COMPARABLES}&explain=true`, item));
      },
      (error) => {
        atFault = inputs.get(error.field);
        atFault?.setAttribute("aria-invalid", true);
        return problem(error.message);
      },
    );
    // Beside the form, the answer is in sight and typing can go on. Under it, on a phone, the reader is taken there.
    if (answer.offsetTop > form.offsetTop) {
      answer.focus({ preventScroll: true });
      answer.scrollIntoView();
    } else atFault?.focus();
  }

  function tryExample() {
    form.reset();
    for (const [name, value] of Object.entries(model.card.example))
      if (inputs.has(name)) inputs.get(name).value = value;
    form.querySelector("button").focus();
    form.requestSubmit();
  }

  return el("div.pricing", form, answer, uploadCard());
}
