// A tool call in the chat, and the terminal of one that is a command.

import { fill, h, oncePerFrame } from "./dom.js";
import { callTitle, markdown } from "./markdown.js";
import { patchView } from "./patch.js";

const COLOUR_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;
const STATUSES = {
  pending: "Waiting",
  in_progress: "Running",
  completed: "Done",
  failed: "Failed",
  cancelled: "Stopped",
};

export class Card {
  #call = { title: "" };
  #cwd;
  #output = "";
  #decoder = new TextDecoder();
  #terminal = h("pre.terminal");
  #summary = h("summary");
  #body = h(".body");
  #details = h("details", this.#summary, this.#body);
  #drawOutput = oncePerFrame(() => {
    this.#terminal.textContent = this.#output.replace(COLOUR_CODES, "");
    this.#terminal.scrollTop = this.#terminal.scrollHeight;
  });
  element = h(".card", this.#details);

  constructor(cwd) {
    this.#cwd = cwd;
  }

  update(change) {
    const { title, name, kind, status } = Object.assign(this.#call, change);
    fill(
      this.#summary,
      h("span.tag", name),
      h("span.title", callTitle(title, kind)),
      h("span.status", { "data-status": status }, STATUSES[status]),
    );
    if (!change.content) return;
    fill(
      this.#body,
      change.content.map((part) => this.#draw(part)),
    );
    const hasEffects = change.content.some(({ type }) => type === "diff" || type === "terminal");
    if ((hasEffects && status === "pending") || status === "failed") this.open();
  }

  open() {
    this.#details.open = true;
  }

  print(base64) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    this.#output += this.#decoder.decode(bytes, { stream: true });
    this.#drawOutput();
  }

  #draw(part) {
    if (part.type === "diff") return patchView(part.patch.text, this.#cwd);
    if (part.type === "terminal") return this.#terminal;
    return part.type === "content" && markdown(part.content.text);
  }
}
