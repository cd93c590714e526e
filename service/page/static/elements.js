// The pieces that views are made of. A string always becomes a text node, never markup.

/** `el("p.note", { role: "status" }, "text", child)`. The attributes are optional, and empty children are skipped. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(rest[0]?.constructor === Object ? rest.shift() : {})) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...rest.flat().filter(Boolean));
  return node;
}

export const note = (text) => el("p.note", text);
export const card = (title, about, ...content) => el("section.card", el("h2", title), about && note(about), ...content);
export const empty = (title, ...content) => el("section.card.empty", el("h2", title), ...content);
export const problem = (text) => el("p.problem", { role: "alert" }, text);
export const cautions = (texts) =>
  texts.length &&
  el(
    "ul.caution",
    texts.map((text) => el("li", text)),
  );
export const pill = (status, text) => el(`span.pill.${status}`, text);
export const withDetail = (text, detail) => [text, el("small", detail)];

export function figures(named, style = "") {
  const entries = Object.entries(named).map(([name, value]) => el("div", el("dt", name), el("dd", value)));
  return el(`dl.figures${style}`, entries);
}

export function table(headings, rows, style = "") {
  const head = el(
    "thead",
    el(
      "tr",
      headings.map((text) => el("th", { scope: "col" }, text)),
    ),
  );
  const body = el(
    "tbody",
    rows.map((cells) =>
      el(
        "tr",
        cells.map((cell) => el("td", cell)),
      ),
    ),
  );
  return el("div.scroll", el(`table${style}`, head, body));
}

/** Fills `place` with what `work` makes, or with `failed(error)`. Of two that overlap, the later one wins. */
export async function fill(place, work, failed = (error) => problem(error.message)) {
  const turn = (place.turn = Symbol());
  place.ariaBusy = "true";
  const content = await work().catch(failed);
  if (place.turn !== turn) return;
  place.replaceChildren(content);
  place.ariaBusy = null;
}
