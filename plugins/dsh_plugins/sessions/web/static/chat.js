// One session's chat: a client of ACP version 2, on a connection of its own.
// It holds the session's lock for as long as that connection is open.

import { Composer } from "./composer.js";
import { emptyState, fill, h } from "./dom.js";
import { basename } from "./format.js";
import { markdown } from "./markdown.js";
import { Peer } from "./peer.js";
import { DISMISSED_FORM, DISMISSED_PERMISSION, form, permission } from "./questions.js";
import { Thread } from "./thread.js";

const HELLO = {
  protocolVersion: 2,
  info: { name: "dsh-acp-web", version: "1" },
  capabilities: { elicitation: { form: {} } },
};
const FINISHED = ["completed", "failed", "cancelled"];
const ENDINGS = {
  cancelled: "Stopped.",
  max_tokens: "The reply reached the model's limit.",
  max_turn_requests: "The turn reached its limit of steps.",
  refusal: "The model refused.",
};

export class Chat {
  /** The session's id, once it has a log. */
  id;
  state = "idle";
  element = h(".chat");
  #sessionId;
  #ready;
  #peer;
  #thread;
  #onChange;
  #options = [];
  /** For each open question, the function that dismisses it, and the id of its call. */
  #questions = new Map();
  #plan = h("details.plan", { hidden: true, open: true });
  #composer = new Composer({
    send: (text) => this.#send(text),
    stop: () => this.#peer.notify("session/cancel", { sessionId: this.#sessionId }),
    pick: (configId, value) => this.#pick(configId, value),
  });

  /** Without an `id`, it begins a new session. */
  constructor({ id, cwd }, onChange) {
    this.id = this.#sessionId = id;
    this.#onChange = onChange;
    this.#ready = this.#open(cwd);
  }

  /** Whether closing it would lose something. */
  get inUse() {
    return this.state !== "idle" || this.#questions.size > 0 || this.#composer.hasDraft;
  }

  focus() {
    this.#composer.focus();
  }

  close() {
    this.#peer.close();
  }

  async #open(cwd) {
    const fail = (title, message) => {
      this.close();
      this.#questions.clear();
      const onclick = () => (this.#ready = this.#open(cwd));
      fill(this.element, emptyState(title, message, h("button", { onclick }, "Try again")));
      this.#showState({ state: "idle" });
    };
    const methods = {
      "session/update": ({ sessionId, update }) =>
        sessionId === this.#sessionId && this.#show(update), // the others are subagents'
      "session/request_permission": (asked) =>
        this.#ask(asked.subject.toolCall.toolCallId, permission, asked, DISMISSED_PERMISSION),
      "elicitation/create": (asked) => this.#ask(asked.toolCallId, form, asked, DISMISSED_FORM),
    };
    this.#peer = new Peer(methods, () => fail("Disconnected", "Is dsh-acp web still running?"));
    this.#thread = new Thread(cwd);
    if (!this.id) this.#thread.add(emptyState("What shall we work on?", `In ${basename(cwd)}`));
    fill(this.element, this.#thread.element, h(".dock", this.#plan, this.#composer.element));
    try {
      await this.#peer.request("initialize", HELLO);
      const resume = { cwd, sessionId: this.id, replayFrom: { type: "start" } };
      const opened = await (this.id
        ? this.#peer.request("session/resume", resume)
        : this.#peer.request("session/new", { cwd }));
      this.#sessionId = this.id ?? opened.sessionId;
      this.#composer.commands = opened.availableCommands;
      this.#composer.showOptions((this.#options = opened.configOptions));
    } catch (error) {
      fail("This session cannot be opened", markdown(error.message));
    }
  }

  /** The result of a request about this session, or nothing if it failed. */
  async #request(method, params) {
    await this.#ready;
    return this.#peer
      .request(method, { sessionId: this.#sessionId, ...params })
      .catch((error) => this.#thread.notice("error", markdown(error.message)));
  }

  #send(text) {
    return this.#request("session/prompt", { prompt: [{ type: "text", text }] });
  }

  async #pick(configId, value) {
    const result = await this.#request("session/set_config_option", { configId, value });
    this.#composer.showOptions((this.#options = result?.configOptions ?? this.#options));
  }

  #ask(callId, draw, asked, dismissed) {
    return new Promise((resolve) => {
      const dismiss = () => answer(dismissed);
      const answer = (response) => {
        if (question.contains(document.activeElement)) this.focus();
        question.remove();
        this.#questions.delete(dismiss);
        resolve(response);
      };
      const [card, question] = [this.#thread.card(callId), draw(asked, answer)];
      this.#questions.set(dismiss, callId);
      card.open();
      card.element.append(question);
      question.scrollIntoView({ block: "nearest" });
      // The group takes the focus, not a button, so a key meant for the prompt approves nothing.
      if (!this.#composer.hasDraft) question.focus();
    });
  }

  #dismiss(callId) {
    for (const [dismiss, id] of this.#questions) if (id === callId) dismiss();
  }

  #show(update) {
    switch (update.sessionUpdate) {
      case "state_update":
        return this.#showState(update);
      case "plan_update":
        return this.#showPlan(update.plan.entries);
      case "usage_update":
        return this.#composer.showUsage(update);
      case "config_option_update":
        return this.#composer.showOptions((this.#options = update.configOptions));
      case "available_commands_update":
        return (this.#composer.commands = update.availableCommands);
      case "tool_call_update":
        if (FINISHED.includes(update.status)) this.#dismiss(update.toolCallId);
        return this.#thread.show(update);
      default:
        return this.#thread.show(update);
    }
  }

  #showState({ state, stopReason, error }) {
    this.state = this.element.dataset.state = state;
    this.#composer.showBusy(state !== "idle");
    if (state !== "idle") this.id = this.#sessionId;
    if (error) this.#thread.notice("error", markdown(error.message));
    else if (stopReason in ENDINGS) this.#thread.notice("info", ENDINGS[stopReason]);
    this.#onChange(this);
  }

  #showPlan(entries) {
    const done = entries.filter(({ status }) => status === "completed").length;
    const item = ({ content, status }) => h("li", { "data-status": status }, content);
    const progress = h("span.quiet", `${done} of ${entries.length} done`);
    fill(this.#plan, h("summary", "Plan", progress), h("ul", entries.map(item)));
    this.#plan.hidden = !entries.length;
    this.#plan.open = done < entries.length;
  }
}
