// Shows the view that the address names.

import { ask } from "./api.js";
import { el, empty, fill } from "./elements.js";
import { healthView } from "./health.js";
import { modelView } from "./model.js";
import { priceView } from "./price.js";

const VIEWS = { "#price": priceView, "#model": modelView, "#health": healthView };

function show() {
  const hash = location.hash in VIEWS ? location.hash : "#price";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === hash ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · goingrate`;
  }
  fill(
    document.querySelector("main"),
    async () => VIEWS[hash](await ask("model")),
    (error) =>
      empty(
        "Nothing to show yet",
        el("p", { role: "alert" }, error.message),
        el("button", { onclick: show }, "Try again"),
      ),
  );
}

addEventListener("hashchange", show);
show();
