// @ts-check
// What the agent asks the user.
//
// A question must not take input that was meant for something else. So it never takes the focus,
// and it ignores clicks for a moment whenever one comes or goes, which moves the others.

import { h } from "./dom.js";
import { markdown, withCode } from "./markdown.js";

const SETTLING_MILLISECONDS = 600;
const DISMISSED_PERMISSION = { outcome: { outcome: "cancelled" } };
const DISMISSED_FORM = { action: "cancel" };

/** @typedef {(response: object) => void} Answer */

export class Questions {
  /** @type {Map<HTMLElement, { callId: string, dismiss: () => void }>} */
  #open = new Map();
  /** @type {number | undefined} */
  #settling;
  #cardOf;
  #returnFocus;

  /**
   * @param {(callId: string) => import("./cards.js").Card} cardOf
   * @param {() => void} returnFocus
   */
  constructor(cardOf, returnFocus) {
    this.#cardOf = cardOf;
    this.#returnFocus = returnFocus;
  }

  get areOpen() {
    return this.#open.size > 0;
  }

  /** @param {any} asked The parameters of `session/request_permission`. */
  approve(asked) {
    const draw = (/** @type {Answer} */ answer) => permission(asked, answer);
    return this.#put(asked.subject.toolCall.toolCallId, draw, DISMISSED_PERMISSION);
  }

  /** @param {any} asked The parameters of `elicitation/create`. */
  fillIn(asked) {
    return this.#put(asked.toolCallId, (answer) => form(asked, answer), DISMISSED_FORM);
  }

  /** @param {string} [callId] Without it, all are dismissed. */
  dismiss(callId) {
    for (const question of this.#open.values()) {
      if (!callId || question.callId === callId) question.dismiss();
    }
  }

  /**
   * @param {string} callId
   * @param {(answer: Answer) => HTMLElement} draw
   * @param {object} dismissed
   */
  #put(callId, draw, dismissed) {
    return new Promise((resolve) => {
      /** @type {Answer} */
      const answer = (response) => {
        if (element.contains(document.activeElement)) this.#returnFocus();
        element.remove();
        this.#open.delete(element);
        this.#settle();
        resolve(response);
      };
      const element = draw(answer);
      element.addEventListener("click", (event) => this.#guard(event), { capture: true });
      this.#open.set(element, { callId, dismiss: () => answer(dismissed) });
      this.#settle();
      const card = this.#cardOf(callId);
      card.open();
      card.element.append(element);
      element.scrollIntoView({ block: "nearest" });
    });
  }

  /** @param {MouseEvent} event */
  #guard(event) {
    const isButton = event.target instanceof Element && event.target.closest("button");
    const isRepeat = event.detail > 1;
    if (this.#settling === undefined && !(isButton && isRepeat)) return;
    event.preventDefault();
    event.stopPropagation();
  }

  #settle() {
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#settling = undefined;
      this.#showReadiness();
    }, SETTLING_MILLISECONDS);
    this.#showReadiness();
  }

  #showReadiness() {
    for (const element of this.#open.keys()) {
      for (const control of element.querySelectorAll("button, input:not([type=text])")) {
        control.setAttribute("aria-disabled", `${this.#settling !== undefined}`);
      }
    }
  }
}

/**
 * @typedef {{ optionId: string, name: string }} Option
 * @param {{ title: string, description?: string, options: Option[] }} asked
 * @param {Answer} answer
 */
function permission({ title, description, options }, answer) {
  const buttons = options.map(({ optionId, name }, index) => {
    const onclick = () => answer({ outcome: { outcome: "selected", optionId } });
    return h(index ? "button" : "button.primary", { onclick }, withCode(name));
  });
  return h(
    ".question",
    { role: "group", "aria-label": `Approve: ${title}` },
    description && markdown(description),
    h(".buttons", buttons),
  );
}

/**
 * @typedef {{ const: string, title: string, description?: string }} Choice
 * @typedef {{ type: string, title: string, oneOf?: Choice[], items?: { anyOf: Choice[] } }} Field
 * @param {{ message: string, requestedSchema: { properties: Record<string, Field> } }} asked
 * @param {Answer} answer
 */
function form({ message, requestedSchema }, answer) {
  const fields = Object.entries(requestedSchema.properties);
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const filled = new FormData(/** @type {HTMLFormElement} */ (event.target));
    const content = fields.map(([name, { type }]) => [
      name,
      type === "array" ? filled.getAll(name) : (filled.get(name) ?? ""),
    ]);
    answer({ action: "accept", content: Object.fromEntries(content) });
  };
  return h(
    "form.question",
    { onsubmit, "aria-label": message },
    fields.map(([name, schema]) => field(name, schema)),
    h(
      ".buttons",
      h("button.primary", "Answer"),
      h("button", { type: "button", onclick: () => answer({ action: "decline" }) }, "Skip"),
    ),
  );
}

/**
 * @param {string} name
 * @param {Field} schema
 */
function field(name, { title, oneOf, items }) {
  const choices = oneOf ?? items?.anyOf;
  const heading = h("span", withCode(title));
  if (!choices) return h("label.field", heading, h("input", { name, type: "text" }));
  const labels = choices.map(({ const: value, title, description }) =>
    h(
      "label",
      h("input", { name, value, type: oneOf ? "radio" : "checkbox" }),
      h("span", withCode(title)),
      description && h("span.quiet", withCode(description)),
    ),
  );
  return h("fieldset", h("legend", heading), labels);
}
