// @ts-check
// The conversation in the chat: messages, cards and notices, each kept by its id.

import { imageView } from "./attachments.js";
import { Card } from "./cards.js";
import { disclosure, h } from "./dom.js";
import { Markdown, markdown } from "./markdown.js";
import { Scroller } from "./place.js";

/** @type {Record<string, string>} */
const ENDINGS = {
  cancelled: "Stopped.",
  max_tokens: "The reply reached the model's limit.",
  max_turn_requests: "The turn reached its limit of steps.",
  refusal: "The model refused.",
  error: "The turn failed.",
};

export class Thread {
  /** @type {Map<string, Message>} */
  #messages = new Map();
  /** @type {Map<string, Card>} */
  #cards = new Map();
  #chat;
  #retry;
  #entries = h(".entries");
  #unsent = h(".unsent");
  element = h(".thread", { role: "log", "aria-label": "Conversation", tabindex: 0 }, this.#entries);
  #scroller = new Scroller(this.element, this.#entries);

  /** @param {import("./cards.js").ChatServices & { retry: () => void }} chat */
  constructor(chat) {
    this.#chat = chat;
    const onclick = () => {
      this.#retry.remove();
      chat.retry();
    };
    this.#retry = h("button", { onclick }, "Retry");
    this.element.append(this.#unsent);
  }

  /**
   * Shows a prompt until the server has taken it.
   * @param {object[]} prompt
   */
  sending(prompt) {
    const element = h(".sending", prompt.map(promptPart), h("span.quiet", "Sending…"));
    this.#unsent.append(element);
    this.#scroller.goToEnd();
    return element;
  }

  /** @param {HTMLElement} element */
  add(element) {
    this.#entries.querySelector(":scope > .empty:first-child")?.remove();
    this.#entries.append(element);
    return element;
  }

  /**
   * @param {string} severity
   * @param {unknown} content
   */
  notice(severity, content) {
    return this.add(h(".notice", { "data-severity": severity }, content));
  }

  /**
   * @param {string} reason Why a turn ended.
   * @param {string} [text]
   */
  ending(reason, text = ENDINGS[reason]) {
    if (!text) return;
    const hasFailed = reason === "error" || reason === "interrupted";
    const notice = this.notice(hasFailed ? "error" : "info", markdown(text));
    if (hasFailed) notice.append(this.#retry);
  }

  /** @param {string} id */
  card(id) {
    let card = this.#cards.get(id);
    if (!card) {
      card = new Card(this.#chat);
      this.#cards.set(id, card);
      this.add(card.element);
    }
    return card;
  }

  abandonCalls() {
    for (const card of this.#cards.values()) card.abandon();
  }

  /** @param {any} update */
  show(update) {
    const { sessionUpdate: kind, messageId, content, _meta: meta } = update;
    switch (kind) {
      case "user_message":
        this.#retry.remove();
        return this.add(h(".prompt", content.map(promptPart)));
      case "agent_message":
      case "agent_thought": {
        const text = content.map((/** @type {any} */ block) => block.text).join("");
        if (meta?.["dsh-acp/footnote"]) return this.#footnote(text.replace(/^> ?/gm, ""), meta);
        return this.#message(messageId, kind).set(text);
      }
      case "agent_message_chunk":
      case "agent_thought_chunk":
        return this.#message(messageId, kind).append(content.text);
      case "tool_call_update":
        return this.card(update.toolCallId).update(update);
      case "terminal_output_chunk":
        return this.card(update.terminalId).print(update.data, meta);
      case "terminal_update":
        return update.exitStatus && this.card(update.terminalId).noteExit(update.exitStatus);
      case "notice":
        return this.notice(
          update.severity,
          markdown(`${update.title}\n${update.description ?? ""}`),
        );
      case "compaction_update":
        return this.#compaction(update);
    }
  }

  /**
   * The program's own line: a turn's closing line, or a notice or an ending that is replayed.
   * @param {string} text
   * @param {Record<string, string>} meta
   */
  #footnote(text, { "dsh-acp/ending": ending, "dsh-acp/severity": severity }) {
    if (ending) this.ending(ending, text);
    else if (severity) this.notice(severity, markdown(text));
    else this.add(h(".footnote", { "data-mark": text[0] }, markdown(text)));
  }

  /**
   * @param {string} id
   * @param {string} kind
   */
  #message(id, kind) {
    let message = this.#messages.get(id);
    if (!message) {
      message = new Message(kind.startsWith("agent_thought"));
      this.#messages.set(id, message);
      this.add(message.element);
    }
    return message;
  }

  /** @param {{ status: string, summary?: { text: string }[], error?: string }} update */
  #compaction({ status, summary, error }) {
    if (status === "in_progress") this.notice("info", "Shortening the history…");
    else if (summary)
      this.notice(
        "info",
        disclosure("Summary", () => markdown(summary[0].text)),
      );
    else this.notice("warning", markdown(error ?? "The history was left as it was."));
  }
}

class Message {
  #text = "";
  #markdown = new Markdown();

  /** @param {boolean} isThought */
  constructor(isThought) {
    const body = h(".body", this.#markdown.element);
    this.element = isThought
      ? h("details.thought", { open: true }, h("summary", "Thinking"), body)
      : h(".reply", body);
  }

  /** @param {string} text */
  set(text) {
    this.#text = text;
    this.element.hidden = !text;
    this.#markdown.show(text);
  }

  /** @param {string} text */
  append(text) {
    this.set(this.#text + text);
  }
}

/** @param {any} block */
function promptPart(block) {
  if (block.type === "text") return h("p", block.text);
  if (block.type === "image") return imageView(block);
  return h("span.tag", String(block.name ?? block.resource?.uri));
}
