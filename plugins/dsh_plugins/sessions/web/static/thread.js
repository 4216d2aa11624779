// The conversation in the chat: messages, cards and notices, each kept by its id.

import { Card } from "./cards.js";
import { disclosure, fill, h, oncePerFrame } from "./dom.js";
import { markdown } from "./markdown.js";

export class Thread {
  #messages = new Map();
  #cards = new Map();
  #cwd;
  #entries = h(".entries");
  element = h(".thread", { role: "log", "aria-label": "Conversation", tabindex: 0 }, this.#entries);

  constructor(cwd) {
    this.#cwd = cwd;
    // It stays at the end while it grows, until the user scrolls up.
    const view = this.element;
    let [follows, lastTop] = [true, 0];
    view.addEventListener("scroll", () => {
      const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
      follows = atEnd || (follows && view.scrollTop >= lastTop);
      lastTop = view.scrollTop;
    });
    const sizes = new ResizeObserver(() => follows && (view.scrollTop = view.scrollHeight));
    sizes.observe(this.#entries);
    sizes.observe(view);
  }

  add(element) {
    if (this.#entries.firstChild?.matches(".empty")) this.#entries.firstChild.remove();
    this.#entries.append(element);
    return element;
  }

  notice(severity, ...content) {
    this.add(h(".notice", { "data-severity": severity }, content));
  }

  card(id) {
    if (!this.#cards.has(id)) {
      this.#cards.set(id, new Card(this.#cwd));
      this.add(this.#cards.get(id).element);
    }
    return this.#cards.get(id);
  }

  show(update) {
    const { sessionUpdate: kind, messageId, content } = update;
    switch (kind) {
      case "user_message":
        return this.add(h(".prompt", content.map(promptPart)));
      case "agent_message":
      case "agent_thought":
        return this.#message(messageId, kind).set(content.map(({ text }) => text).join(""));
      case "agent_message_chunk":
      case "agent_thought_chunk":
        return this.#message(messageId, kind).append(content.text);
      case "tool_call_update":
        return this.card(update.toolCallId).update(update);
      case "terminal_output_chunk":
        return this.card(update.terminalId).print(update.data);
      case "notice":
        return this.notice(
          update.severity,
          markdown(`${update.title}\n${update.description ?? ""}`),
        );
      case "compaction_update":
        return this.#compaction(update);
    }
  }

  #message(id, kind) {
    if (!this.#messages.has(id)) {
      this.#messages.set(id, new Message(kind.startsWith("agent_thought")));
      this.add(this.#messages.get(id).element);
    }
    return this.#messages.get(id);
  }

  #compaction({ status, summary, error }) {
    if (status === "in_progress") this.notice("info", "Shortening the history…");
    else if (summary)
      this.notice(
        "info",
        disclosure("Summary", () => markdown(summary[0].text)),
      );
    else this.notice("warning", error ?? "The history was left as it was.");
  }
}

class Message {
  #text = "";
  #body = h(".body");
  #draw = oncePerFrame(() => {
    this.element.hidden = !this.#text;
    fill(this.#body, markdown(this.#text));
  });

  constructor(isThought) {
    this.element = isThought
      ? h("details.thought", { open: true }, h("summary", "Thinking"), this.#body)
      : h(".reply", this.#body);
  }

  set(text) {
    this.#text = text;
    this.#draw();
  }

  append(text) {
    this.set(this.#text + text);
  }
}

function promptPart(block) {
  if (block.type === "text") return h("p", block.text);
  if (block.type !== "image") return h("span.tag", String(block.name ?? block.resource?.uri));
  return h("img", { src: `data:${block.mimeType};base64,${block.data}`, alt: "An attached image" });
}
