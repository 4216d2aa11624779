// @ts-check
// A tool call in the chat.

import { disclosure, download, h } from "./dom.js";
import { messageOf } from "./format.js";
import { callTitle, markdown } from "./markdown.js";
import { parts } from "./parts.js";
import { patchView } from "./patch.js";
import { Drawn, arrange, redraw } from "./place.js";
import { Slot } from "./slot.js";
import { Terminal } from "./terminal.js";

export const FINISHED = ["completed", "failed", "cancelled"];
const LIST_OF_CHANGES = /^([\d,]+ files? changed while[^]*?)\n\n((`{3,})diff\n[^]*?\n\3)(\n[^]*|$)/;
/** @type {Record<string, string>} */
const STATUSES = {
  pending: "Waiting",
  in_progress: "Running",
  completed: "Done",
  failed: "Failed",
  cancelled: "Stopped",
  rejected: "Rejected",
};

/**
 * @typedef {object} ChatServices
 * @property {() => import("./slot.js").Session} session
 * @property {(name: string) => Promise<Response>} savedOutput
 */

export class Card {
  /** @type {{ title: string, name: string, kind: string, status: string, content: any[], rawInput?: object }} */
  #call = { title: "", name: "", kind: "other", status: "pending", content: [] };
  #chat;
  #exit = "";
  #decoder = new TextDecoder();
  #terminal = new Terminal();
  /** @type {HTMLElement | undefined} */
  #saveButton;
  #drawn = new Drawn();
  #ownCard = new Slot(h(".own-card"));
  #summary = h("summary");
  #body = h(".body");
  #details = h("details", this.#summary, this.#body);
  element = h(".card", this.#details);

  /** @param {ChatServices} chat */
  constructor(chat) {
    this.#chat = chat;
    this.element.addEventListener("parts", () => this.#drawBody());
  }

  /** @param {{ status?: string, content?: any[], _meta?: Record<string, unknown> }} change */
  update(change) {
    if (change._meta?.["dsh-acp/rejected"]) {
      // The rest of this update says the same in words, for clients that do not know the key.
      this.#terminal.element.hidden = true;
      change = { status: "rejected" };
    }
    const { title, name, kind, status, content } = Object.assign(this.#call, change);
    const summary = h(
      "summary",
      h("span.tag", name),
      h("span.title", callTitle(title, kind)),
      this.#exit && h("span.exit", this.#exit),
      h("span.status", { "data-status": status }, STATUSES[status]),
    );
    redraw(this.#summary, summary);
    if (!change.content) return;
    this.#drawBody();
    const hasEffects = content.some((part) => part.type === "diff" || isTerminal(part));
    if ((hasEffects && status === "pending") || status === "failed") this.open();
  }

  open() {
    this.#details.open = true;
  }

  /**
   * @param {string} base64
   * @param {Record<string, any>} [meta]
   */
  print(base64, { "dsh-acp/skipped": skipped, "dsh-acp/saved": saved } = {}) {
    if (skipped) this.#terminal.skip(skipped);
    if (saved) this.#saveButton = h("button", { onclick: () => this.#save(saved) }, "Save it all");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    this.#terminal.write(this.#decoder.decode(bytes, { stream: true }));
  }

  /** @param {{ exitCode?: number, signal?: string }} status */
  noteExit({ exitCode, signal = "" }) {
    this.#exit = exitCode === undefined ? signal : `exit ${exitCode}`;
  }

  /** The connection is gone, and the call with it. */
  abandon() {
    if (["pending", "in_progress"].includes(this.#call.status))
      this.update({ status: "cancelled" });
  }

  /** A plugin's card stands for the result alone, so it can hide nothing that is to be approved. */
  #drawBody() {
    const { name, title, status, content, rawInput: input } = this.#call;
    const own = status === "completed" ? parts.current.cards.get(name) : undefined;
    const texts = content.filter(({ type }) => type === "content");
    if (own !== this.#ownCard.part) {
      const last = texts.at(-1)?.content.text ?? "";
      const result = last.match(/^(`{3,})\n([^]*)\n\1$/)?.[2] ?? last;
      const given = { session: this.#chat.session(), call: { title, status, input, result } };
      if (own) this.#ownCard.show(own, given);
      else this.#ownCard.clear();
      if (own) this.open();
    }
    const shown = content.filter((part) => part.type === "diff" || (!own && texts.includes(part)));
    // A command's changes are the outcome of its output, so they come after it.
    arrange(this.#body, [
      content.some(isTerminal) && this.#terminal.element,
      this.#saveButton,
      ...this.#drawn.all(shown, (part) => this.#draw(part)),
      own && this.#ownCard.element,
    ]);
  }

  /** @param {any} part */
  #draw(part) {
    if (part.type === "diff") return patchView(part.patch.text, this.#chat.session().cwd);
    return textView(part.content.text);
  }

  /** @param {string} name */
  async #save(name) {
    try {
      download("output.txt", await (await this.#chat.savedOutput(name)).blob(), "text/plain");
    } catch (error) {
      this.#saveButton?.after(h(".notice", { "data-severity": "error" }, messageOf(error)));
    }
  }
}

/** @param {{ type: string }} part */
function isTerminal({ type }) {
  return type === "terminal";
}

/** @param {string} text If it lists many changed files, their patch is folded. */
function textView(text) {
  const [, list, patch, , rest] = text.match(LIST_OF_CHANGES) ?? [];
  if (!list) return markdown(text);
  const folded = disclosure("The changes", () => markdown(patch));
  return h(".changes", markdown(list), folded, markdown(rest));
}
