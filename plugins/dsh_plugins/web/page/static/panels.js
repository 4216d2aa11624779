// @ts-check
// The buttons of the panels, and the one that is open beside the view.

import { fill, h } from "./dom.js";
import { parts } from "./parts.js";
import { Slot } from "./slot.js";

export class Panels {
  /** @type {import("./slot.js").Session | undefined} */
  #session;
  #chosen = sessionStorage.getItem("panel") ?? "";
  #title = h("h2");
  #slot = new Slot(h(".body", { tabindex: 0 }));
  buttons = h(".panel-buttons", { role: "group", "aria-label": "Panels" });
  element = h(
    "aside.panel",
    { hidden: true },
    h("header", this.#title, h("button", { onclick: () => this.#choose("") }, "Close")),
    this.#slot.element,
  );

  constructor() {
    parts.addEventListener("change", () => this.#draw());
  }

  /** @param {import("./slot.js").Session} session */
  showFor(session) {
    if (this.#session && session.id === this.#session.id) return;
    this.#slot.clear();
    this.#session = session;
    this.#draw();
  }

  /** @param {string} name */
  #choose(name) {
    this.#chosen = name;
    sessionStorage.setItem("panel", name);
    this.#draw();
  }

  #draw() {
    const { panels } = parts.current;
    const hadFocus = this.buttons.querySelector(":focus")?.textContent;
    const buttons = [...panels].map(([name, { label }]) => {
      const onclick = () => this.#choose(name === this.#chosen ? "" : name);
      return h("button", { onclick, "aria-pressed": `${name === this.#chosen}` }, label);
    });
    fill(this.buttons, buttons);
    buttons.find(({ textContent }) => textContent === hadFocus)?.focus();
    const part = panels.get(this.#chosen);
    this.element.hidden = !part;
    if (!part || !this.#session) return this.#slot.clear();
    fill(this.#title, part.label);
    this.element.ariaLabel = part.label;
    if (part !== this.#slot.part) this.#slot.show(part, { session: this.#session });
  }
}
