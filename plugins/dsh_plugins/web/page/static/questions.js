// @ts-check
// What the agent asks the user.
//
// A question must not take input that was meant for something else. So it never takes the focus,
// and it ignores clicks for a moment whenever one comes or goes, which moves the others.

import { h } from "./dom.js";
import { form } from "./form.js";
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
      for (const control of element.querySelectorAll("button, [type=radio], [type=checkbox]")) {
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
