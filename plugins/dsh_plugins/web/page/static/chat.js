// @ts-check
// One session's chat: a client of ACP version 2, on a connection of its own.
// It holds the session's lock for as long as that connection is open.

import { FINISHED } from "./cards.js";
import { Composer } from "./composer.js";
import { emptyState, fill, h, oneAtATime } from "./dom.js";
import { Draft } from "./draft.js";
import { basename, messageOf } from "./format.js";
import { withCode } from "./markdown.js";
import { Peer } from "./peer.js";
import { Questions } from "./questions.js";
import { get } from "./server.js";
import { Thread } from "./thread.js";

const HELLO = {
  protocolVersion: 2,
  info: { name: "dsh-acp-web", version: "1" },
  capabilities: { elicitation: { form: {} } },
};

/** @type {Record<string, string>} */
const STATES = { running: "Working", requires_action: "Needs you" };

export class Chat {
  /** @type {string | undefined} The session's id, once it has a log. */
  id;
  state = "idle";
  /** @type {string | undefined} What the session waits for while it is idle, such as a job. */
  #pending;
  #isUnsure = false;
  #isSending = false;
  #page;
  #cwd;
  #sessionId;
  #ready;
  /** @type {Peer | undefined} */
  #peer;
  #thread;
  #draft;
  #composer;
  #isOpen = false;
  /** @type {any[]} */
  #options = [];
  #questions = new Questions(
    (callId) => this.#thread.card(callId),
    () => this.focus(),
  );
  #plan = h("details.plan", { hidden: true, open: true });
  #problem = h(".notice.problem", { role: "alert", "data-severity": "error", hidden: true });

  /**
   * @param {{ id?: string, cwd: string }} session Without an `id`, a new one begins.
   * @param {import("./parts.js").Page} page
   */
  constructor({ id, cwd }, page) {
    this.id = this.#sessionId = id;
    this.#cwd = cwd;
    this.#page = page;
    this.#draft = new Draft(id ?? cwd);
    this.#composer = new Composer(this.#draft, {
      send: (prompt) => this.#send(prompt),
      stop: () => this.stop(),
      pick: (configId, value) => this.#ready.then(() => this.#pick(configId, value)),
    });
    this.#thread = this.#newThread();
    const dock = h(".dock", this.#problem, this.#plan, this.#composer.element);
    this.element = h(".chat", this.#thread.element, dock);
    this.#ready = this.#open();
  }

  /** Whether closing it would lose something. */
  get inUse() {
    const isAtWork = this.activity !== undefined || this.#isUnsure || this.#isSending;
    return isAtWork || this.#questions.areOpen || !this.#draft.isSaved;
  }

  get liveId() {
    return this.#isOpen ? this.#sessionId : undefined;
  }

  get activity() {
    if (this.state in STATES) return { status: this.state, label: STATES[this.state] };
    return this.#pending ? { status: "job", label: this.#pending } : undefined;
  }

  /** @param {string} text */
  type(text) {
    return this.#send([{ type: "text", text }]);
  }

  focus() {
    this.#composer.focus();
  }

  stop() {
    if (this.state !== "idle") this.#peer?.notify("session/cancel", { sessionId: this.#sessionId });
  }

  close() {
    this.#isOpen = false;
    this.#peer?.close();
    this.#peer = undefined;
  }

  #newThread() {
    const thread = new Thread({
      session: () => ({ id: this.id, cwd: this.#cwd }),
      retry: () => this.type("/retry"),
      savedOutput: (name) => this.#page.ask("output", { session: this.id, name }),
    });
    if (!this.id) thread.add(emptyState("What shall we work on?", `In ${basename(this.#cwd)}`));
    return thread;
  }

  async #open() {
    /** @type {Record<string, (params: any) => unknown>} */
    const methods = {
      "session/update": ({ sessionId, update }) =>
        sessionId === this.#sessionId && this.#show(update), // the others are subagents'
      "session/request_permission": (asked) => this.#questions.approve(asked),
      "elicitation/create": (asked) => this.#questions.fillIn(asked),
    };
    const peer = new Peer(methods, () => this.#explainLoss());
    this.#peer = peer;
    this.#problem.hidden = true;
    try {
      await peer.request("initialize", HELLO);
      const stale = this.#thread.element;
      this.#thread = this.#newThread();
      stale.replaceWith(this.#thread.element);
      const resume = { cwd: this.#cwd, sessionId: this.id, replayFrom: { type: "start" } };
      const opened = await (this.id
        ? peer.request("session/resume", resume)
        : peer.request("session/new", { cwd: this.#cwd }));
      this.#sessionId = this.id ?? opened.sessionId;
      this.#composer.commands = opened.availableCommands;
      this.#options = opened.configOptions;
      for (const [id, value] of Object.entries(this.#draft.picks)) await this.#pick(id, value);
      this.#showOptions(this.#options);
      this.#isOpen = true;
      this.#changed();
    } catch (error) {
      if (this.#peer === peer) this.#fail("This session cannot be opened.", messageOf(error));
    }
  }

  /** A WebSocket does not tell a server that is gone from one that wants a newer link. */
  async #explainLoss() {
    this.close();
    const reason = await get("/sessions").then(() => "The connection was lost.", messageOf);
    this.#fail("Disconnected.", reason);
  }

  /**
   * @param {string} title
   * @param {string} reason
   */
  #fail(title, reason) {
    this.close();
    this.#questions.dismiss();
    this.#thread.abandonCalls();
    const again = h("button", { onclick: () => (this.#ready = this.#open()) }, "Try again");
    fill(this.#problem, h("p", h("strong", title), " ", withCode(reason)), again).hidden = false;
    this.#showState({ state: "idle" });
  }

  /**
   * The result of a request about this session, or nothing if it failed.
   * @param {string} method
   * @param {object} params
   */
  async #request(method, params) {
    try {
      return await this.#peer?.request(method, { sessionId: this.#sessionId, ...params });
    } catch (error) {
      if (this.#peer) this.#thread.notice("error", h("p", withCode(messageOf(error))));
    }
  }

  /** @param {object[]} prompt */
  async #send(prompt) {
    const waiting = this.#thread.sending(prompt);
    this.#isSending = true;
    await this.#ready;
    const isTaken = Boolean(await this.#request("session/prompt", { prompt }));
    this.#isSending = false;
    waiting.remove();
    return isTaken;
  }

  /**
   * @param {string} configId
   * @param {string} value
   */
  async #pick(configId, value) {
    const result = await this.#request("session/set_config_option", { configId, value });
    if (!this.id && this.#peer) {
      if (result) this.#draft.picks[configId] = value;
      else delete this.#draft.picks[configId];
      this.#draft.save();
    }
    this.#showOptions(result?.configOptions ?? this.#options);
  }

  /** @param {any} update */
  #show(update) {
    switch (update.sessionUpdate) {
      case "state_update":
        return this.#showState(update);
      case "plan_update":
        return this.#showPlan(update.plan.entries);
      case "usage_update":
        return this.#composer.showUsage(update);
      case "config_option_update":
        return this.#showOptions(update.configOptions);
      case "available_commands_update":
        return (this.#composer.commands = update.availableCommands);
      case "session_info_update":
        return this.#isOpen && this.#changed();
      case "tool_call_update":
        if (FINISHED.includes(update.status)) this.#questions.dismiss(update.toolCallId);
        if (FINISHED.includes(update.status) && this.#isOpen) this.#changed();
        return this.#thread.show(update);
      default:
        return this.#thread.show(update);
    }
  }

  /** @param {any[]} options */
  #showOptions(options) {
    this.#options = options;
    this.#composer.showOptions(options);
  }

  /** Until the server has said that nothing is pending, the chat counts as in use. */
  #changed() {
    this.#isUnsure = true;
    this.#page.sessions.report(this);
    this.#askWhatIsPending();
  }

  #askWhatIsPending = oneAtATime(async () => {
    const { liveId: session, state } = this;
    const asking = session && state === "idle" && this.#page.ask("pending", { session });
    const answer = asking ? await asking.then((got) => got.json()).catch(() => "") : "";
    this.#pending = answer || undefined;
    this.#isUnsure = state !== this.state;
    if (this.#page.sessions.all.has(this)) this.#page.sessions.report(this);
  });

  /** @param {{ state: string, stopReason?: string, error?: { message: string } }} update */
  #showState({ state, stopReason, error }) {
    this.state = this.element.dataset.state = state;
    this.#composer.showBusy(state !== "idle");
    if (state !== "idle" && !this.id && this.#sessionId) {
      this.id = this.#sessionId;
      this.#draft.moveTo(this.id);
    }
    if (stopReason) this.#thread.ending(stopReason, error?.message);
    this.#changed();
  }

  /** @param {{ content: string, status: string }[]} entries */
  #showPlan(entries) {
    const done = entries.filter(({ status }) => status === "completed").length;
    const items = entries.map(({ content, status }) =>
      h("li", { "data-status": status }, withCode(content)),
    );
    const progress = h("span.quiet", `${done} of ${entries.length} done`);
    fill(this.#plan, h("summary", "Plan", progress), h("ul", items));
    this.#plan.hidden = !entries.length;
    this.#plan.open = done < entries.length;
  }
}
