// A session's log, folded into a tree: turns, their steps, their calls, and what those started.

import { firstLine } from "./format.js";
import { turnOf } from "./times.js";

/**
 * @typedef {{ phase: string, start: number, end?: number }} Span
 * @typedef {{ seq: number, time: number, until?: number, type: string, data: any }} Line
 * @typedef {{ header: { id: string, cwd: string, created: number }, lines: Line[] }} Batch
 *
 * @typedef {object} NodeFields
 * @property {"session" | "turn" | "step" | "call" | "agent" | "mark"} kind
 * @property {string} label
 * @property {number} start
 * @property {number} [end] What is still going on has none.
 * @property {TimelineNode} [parent]
 * @property {TimelineNode[]} children
 * @property {Span[]} spans Its phases, one after another.
 * @property {Span[]} [waits] When a call's questions were open.
 * @property {number} [alive] The last time that a turn, or a subagent in it, logged anything.
 *
 * @typedef {NodeFields & Record<string, any>} TimelineNode Each kind has more fields of its own.
 */

const ENDS_A_WAIT = ["approval/answer", "tool/start", "tool/result"];

export const textOf = (parts) => parts.map(({ text }) => text ?? "(image)").join("\n");

const gist = ({ text, reasoning }) => firstLine(text || reasoning).replace(/^#+ |\*\*|`/g, "");
const noUsage = () => ({ input: 0, output: 0, cached: 0, cost: null, requests: 0, unpriced: 0 });

export class Timeline {
  /** @type {TimelineNode} */
  root = { kind: "session", label: "", start: 0, children: [], spans: [], usage: noUsage() };
  session = { id: "", title: "Untitled", cwd: "", created: 0 };
  /** @type {boolean | undefined} Whether some process holds the log, if that is known. */
  isAlive;
  /** @type {number | undefined} The time, while the agent is alive. */
  now;
  /** Those of subagents included. */
  steps = 0;
  /** @type {{ model: string, thinking?: string } | undefined} */
  latestRequest;
  images = new Map();
  logs = new Map();
  /** By id. A subagent's call is also in its parent's log, and the subagent's node is kept. */
  calls = new Map();

  /** @param {Batch} batch */
  feed({ header, lines }) {
    if (!this.logs.size) {
      Object.assign(this.session, header);
      this.logs.set(header.id, new LogFold(this, this.root, 0));
    }
    const log = this.logs.get(header.id);
    for (const line of lines) log.feed(line);
  }

  /**
   * The node that shows a prompt, a reply, a call or a result of the session's own log.
   * @param {number} seq
   * @returns {TimelineNode | undefined}
   */
  nodeAt(seq) {
    const node = this.logs.get(this.session.id).places.get(seq);
    return node?.hidden ? this.calls.get(node.call.id) : node;
  }
}

class LogFold {
  places = new Map();
  #timeline;
  #owner;
  #later = [];
  #depth;
  #turn;
  #step;
  #steps = 0;
  #prompts = [];
  #calls = new Map();
  #agents = new Map();
  #rewinds = [];
  #prefix = {};
  #sent = [];

  /** `owner` is the session's node, or a subagent's, which holds its steps with no turns. */
  constructor(timeline, owner, depth) {
    [this.#timeline, this.#owner, this.#depth] = [timeline, owner, depth];
  }

  /** A subagent that is sent a follow-up has a node for each time that it ran. */
  resume(owner) {
    this.#later.push(owner);
  }

  feed({ seq, time, until = time, type, data }) {
    if (type === "user/prompt" && this.#later[0]?.start <= time) {
      // A run that was killed before its prompt was logged has no lines.
      while (this.#later[0]?.start <= time) this.#owner = this.#later.shift();
    }
    const call = this.#calls.get(data.id);
    const attempt = this.#step?.attempts.at(-1);
    if (call && (data.answered || ENDS_A_WAIT.includes(type))) {
      for (const wait of call.waits) if (wait.start <= time) wait.end ??= time;
    }
    switch (type) {
      case "session/title":
        if (!this.#depth) this.#timeline.session.title = data.title;
        break;
      case "user/prompt":
        this.#prompts.push({ seq, text: data.typed || textOf(data.content) });
        break;
      case "user/accepted":
      case "user/dismissed":
        this.#takePrompt(time);
        break;
      case "turn/start":
        this.#turn = this.#depth ? this.#owner : add(this.#owner, "turn", "", time, { seq });
        this.#turn.usage ??= noUsage();
        this.#turn.text ??= this.#prompts[0]?.text ?? "";
        this.#turn.label ||= firstLine(this.#turn.text) || "Begun by the agent";
        break;
      case "turn/end":
        this.#endTurn(time, data);
        break;
      case "step/start":
        this.#step = this.#add("step", "", time, { number: ++this.#steps, attempts: [] });
        this.#timeline.steps++;
        break;
      case "step/end":
        this.#endStep(time);
        break;
      case "request/sent":
        this.#send(time, data);
        break;
      case "assistant/chunk":
        if (!attempt) break;
        this.places.set(seq, this.#step);
        if (this.#step.spans.at(-1).phase === "waiting") enter(this.#step, "streaming", time);
        attempt[data.thought ? "reasoning" : "text"] += data.text;
        this.#step.label = gist(attempt);
        break;
      case "request/failed":
        if (!attempt) break;
        attempt.error = data.error;
        this.#step.label = firstLine(data.error);
        enter(this.#step, "retrying", time);
        break;
      case "assistant/message":
        if (attempt) this.#reply(time, attempt, data.message);
        this.places.set(seq, this.#step);
        break;
      case "request/usage":
        if (this.#step && !data.aside) spend((this.#step.usage ??= noUsage()), data);
        for (const node of new Set([this.#owner, this.#turn])) if (node) spend(node.usage, data);
        break;
      case "tool/call":
        this.places.set(seq, this.#call(time, data));
        break;
      case "user/asked":
        if (!data.answered) call?.waits.push({ phase: "approval", start: time });
        break;
      case "approval/answer":
        if (call) this.#noteAnswer(call, time, data.answer);
        break;
      case "tool/start":
        if (call) enter(call, "tools", time);
        break;
      case "tool/output":
        if (call) call.output += data.text;
        break;
      case "tool/changes":
        if (call) call.changes = data;
        break;
      case "tool/result":
        this.places.set(seq, call);
        if (call) finish(Object.assign(call, { result: data, failed: data.failed }), time);
        break;
      case "subagent/session":
        this.#subagent(time, data);
        break;
      case "prefix/reset":
        if (data.back_to === undefined) this.#mark("reset", data.reason, time);
        else this.#rewind(seq, data.back_to);
        break;
      case "session/notice":
      case "session/rewind":
      case "session/footnote":
      case "command/answer":
        this.#mark(data.severity ?? "note", data.text, time);
        break;
      case "request/aside":
        this.#mark("aside", data.question, time);
        break;
      case "files/noticed":
        this.#mark("note", `Changed meanwhile: ${Object.keys(data.hashes).join(", ")}`, time);
        break;
      case "context/compaction":
        if (data.text) this.#mark("summary", data.text, time);
        break;
    }
    if (this.#turn && !data.stopped) {
      const turn = turnOf(this.#turn);
      turn.alive = Math.max(turn.alive ?? 0, until);
    }
  }

  #add(kind, label, time, fields) {
    return add(this.#turn ?? this.#owner, kind, label, time, fields);
  }

  #mark(tag, text, time) {
    const holder = this.#step ?? this.#turn ?? this.#owner;
    return add(holder, "mark", firstLine(text), time, { tag, text, end: time });
  }

  #takePrompt(time) {
    const { seq, text = "" } = this.#prompts.shift() ?? {};
    this.places.set(seq, text === this.#turn?.text ? this.#turn : this.#mark("prompt", text, time));
  }

  /** A reply whose tokens were never reported was not free, so the costs above it are floors. */
  #endStep(time) {
    const step = this.#step;
    if (!step) return;
    finish(step, time);
    const attempt = step.attempts.at(-1);
    if (attempt && !attempt.error && !step.usage) {
      for (let node = step; node; node = node.parent) {
        if (node.usage) spend(node.usage, { input: 0, output: 0 });
      }
    }
    this.#step = undefined;
  }

  #endTurn(time, { reason, error }) {
    if (!this.#turn) return;
    // A last attempt that failed was not retried.
    if (reason === "error" && this.#step?.spans.at(-1)?.phase === "retrying")
      this.#step.spans.pop();
    this.#endStep(time);
    Object.assign(this.#turn, { end: time, reason, error, failed: reason === "error" });
    this.#turn = undefined;
  }

  #send(time, { kept, added, prefix, images, ...request }) {
    // Requests share one array of messages for as long as it only grows.
    if (kept < this.#sent.length) this.#sent = this.#sent.slice(0, kept);
    for (const message of added) this.#sent.push(message);
    for (const [name, data] of Object.entries(images)) this.#timeline.images.set(name, data);
    this.#prefix = prefix ?? this.#prefix;
    if (!this.#depth) this.#timeline.latestRequest = request;
    if (!this.#step) return;
    const sent = { prefix: this.#prefix, history: this.#sent, length: this.#sent.length, kept };
    this.#step.attempts.push({ ...request, ...sent, text: "", reasoning: "", calls: [] });
    this.#step.failed ||= !request.verified;
    enter(this.#step, "waiting", time);
  }

  #reply(time, attempt, { text = "", reasoning = "", calls = [] }) {
    Object.assign(attempt, { text, reasoning, calls });
    const names = [...new Set(calls.map(({ name }) => name))].join(", ");
    this.#step.label = gist(attempt) || (names && `Calls ${names}`);
    enter(this.#step, calls.length ? "tools" : null, time);
  }

  #call(time, data) {
    const holder = this.#calls.get(data.parent) ?? this.#step ?? this.#turn ?? this.#owner;
    const twin = this.#timeline.calls.get(data.id) ?? {};
    // A subagent's question is put in the first session's log, so twins share their waits.
    const fields = { call: data, output: "", depth: this.#depth, waits: twin.waits ?? [] };
    const node = add(holder, "call", firstLine(data.title), time, fields);
    if (twin.depth > node.depth) node.hidden = true;
    else this.#timeline.calls.set(data.id, node);
    if (twin.depth < node.depth) twin.hidden = true;
    this.#calls.set(data.id, node);
    return node;
  }

  #noteAnswer(call, time, answer) {
    call.answer = answer;
    // An older log does not say when the question was put.
    if (!call.waits.length) call.waits.push({ phase: "approval", start: call.start, end: time });
  }

  #subagent(time, { call_id, session, title, ended }) {
    if (!ended || !this.#agents.has(session)) {
      const holder = this.#calls.get(call_id) ?? this.#turn ?? this.#owner;
      const agent = add(holder, "agent", title, time, { usage: noUsage() });
      const { logs } = this.#timeline;
      this.#agents.set(session, agent);
      if (logs.has(session)) logs.get(session).resume(agent);
      else logs.set(session, new LogFold(this.#timeline, agent, this.#depth + 1));
    }
    if (!ended) return;
    // The subagent's own log has the last word on its end, whichever log is read first.
    const agent = this.#agents.get(session);
    agent.end ??= time;
    agent.reason ??= ended;
  }

  #rewind(seq, backTo) {
    this.#rewinds.push({ from: backTo, to: seq });
    const undone = [];
    for (const rewind of this.#rewinds.toReversed()) {
      if (rewind.to < (undone.at(-1)?.from ?? Infinity)) undone.push(rewind);
    }
    for (const turn of this.#owner.children) {
      turn.undone = undone.some(({ from, to }) => from <= turn.seq && turn.seq < to);
    }
  }
}

function add(parent, kind, label, start, fields) {
  const node = { kind, label, start, parent, children: [], spans: [], ...fields };
  parent.children.push(node);
  return node;
}

function enter(node, phase, time) {
  for (const span of node.spans) span.end ??= time;
  if (phase) node.spans.push({ phase, start: time });
}

function finish(node, time) {
  enter(node, null, time);
  node.end = time;
}

function spend(total, { input, output, cached = 0, cost }) {
  total.input += input;
  total.output += output;
  total.cached += cached;
  total.requests++;
  if (cost == null) total.unpriced++;
  else total.cost += cost;
}
