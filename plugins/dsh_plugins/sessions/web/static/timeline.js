// A session's log, folded into a tree: turns, their steps, their calls, and what those started.
//
// A node has a `kind`, a `label`, `start` and `end` times, `children`, and `spans`, each of which
// is a `phase` with times of its own. What is still going on has no `end`.

import { firstLine } from "./format.js";

export const PHASES = {
  waiting: "Waiting",
  streaming: "Streaming",
  tools: "Tools",
  approval: "Approval",
};

export const textOf = (parts) => parts.map(({ text }) => text ?? "(image)").join("\n");

const gist = ({ text, reasoning }) => firstLine(text || reasoning).replace(/^#+ |\*\*|`/g, "");
const noUsage = () => ({ input: 0, output: 0, cached: 0, cost: null });

export class Timeline {
  root = { kind: "session", children: [], usage: noUsage() };
  title = "Untitled";
  cwd = "";
  now = 0;
  images = new Map();
  logs = new Map();
  /** By id. A subagent's call is also in its parent's log, and the subagent's node is kept. */
  calls = new Map();

  feed({ header, lines }) {
    if (!this.logs.size) {
      this.cwd = header.cwd;
      this.logs.set(header.id, new LogFold(this, this.root, 0));
    }
    const log = this.logs.get(header.id);
    for (const line of lines) {
      log.feed(line);
      this.now = Math.max(this.now, line.time);
    }
  }

  /** The time that the steps among `nodes` spent in each phase. An approval is not tool time. */
  phaseTimes(nodes) {
    const times = { waiting: 0, streaming: 0, tools: 0, approval: 0 };
    for (const { spans } of nodes.filter(({ kind }) => kind === "step")) {
      for (const { phase, start, end = this.now } of spans) times[phase] += end - start;
    }
    return { ...times, tools: Math.max(0, times.tools - times.approval) };
  }
}

class LogFold {
  #timeline;
  #owner;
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
  #answered = 0;
  #alive = 0;

  /** `owner` is the session's node, or a subagent's, which holds its steps with no turns. */
  constructor(timeline, owner, depth) {
    [this.#timeline, this.#owner, this.#depth] = [timeline, owner, depth];
  }

  feed({ seq, time, type, data }) {
    const call = this.#calls.get(data.id);
    const attempt = this.#step?.attempts.at(-1);
    switch (type) {
      case "session/title":
        if (!this.#depth) this.#timeline.title = data.title;
        break;
      case "user/prompt":
        this.#prompts.push(data.typed || textOf(data.content));
        break;
      case "user/accepted":
      case "user/dismissed":
        this.#takePrompt(time);
        break;
      case "turn/start":
        this.#turn = this.#depth ? this.#owner : add(this.#owner, "turn", "", time, { seq });
        this.#turn.usage ??= noUsage();
        this.#turn.text ??= this.#prompts[0] ?? "";
        this.#turn.label ||= firstLine(this.#turn.text) || "Begun by the agent";
        break;
      case "turn/end":
        this.#endTurn(time, data);
        break;
      case "step/start":
        this.#step = this.#add("step", "", time, { number: ++this.#steps, attempts: [] });
        break;
      case "step/end":
        if (this.#step) finish(this.#step, time);
        this.#step = undefined;
        break;
      case "request/sent":
        this.#send(time, data);
        break;
      case "assistant/chunk":
        if (!attempt) break;
        if (this.#step.spans.at(-1).phase === "waiting") enter(this.#step, "streaming", time);
        attempt[data.thought ? "reasoning" : "text"] += data.text;
        this.#step.label = gist(attempt);
        break;
      case "request/failed":
        if (!attempt) break;
        attempt.error = data.error;
        enter(this.#step, null, time);
        break;
      case "assistant/message":
        if (attempt) this.#reply(time, attempt, data.message);
        break;
      case "request/usage":
        if (this.#step && !data.aside) this.#step.usage = { ...noUsage(), ...data };
        for (const node of new Set([this.#owner, this.#turn])) if (node) spend(node.usage, data);
        break;
      case "tool/call":
        this.#call(time, data);
        break;
      case "approval/answer":
        if (call) this.#approve(time, call, data.answer);
        break;
      case "tool/start":
        if (call) enter(call, "tools", time);
        break;
      case "tool/output":
        if (call) call.output += data.text;
        break;
      case "tool/result":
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
      case "command/answer":
        this.#mark(data.severity ?? "note", data.text, time);
        break;
      case "context/compaction":
        if (data.text) this.#mark("summary", data.text, time);
        break;
    }
    if (!data.stopped) this.#alive = time;
  }

  #add(kind, label, time, fields) {
    return add(this.#turn ?? this.#owner, kind, label, time, fields);
  }

  #mark(tag, text, time) {
    const holder = this.#step ?? this.#turn ?? this.#owner;
    add(holder, "mark", firstLine(text), time, { tag, text, end: time });
  }

  #takePrompt(time) {
    const text = this.#prompts.shift() ?? "";
    if (text !== this.#turn?.text) this.#mark("prompt", text, time);
  }

  #endTurn(time, { reason, error }) {
    if (!this.#turn) return;
    // The end of an interrupted turn is logged when the session is next opened, maybe days later.
    const end = reason === "interrupted" ? this.#alive : time;
    if (this.#step) cutOff(this.#step, end);
    Object.assign(this.#turn, { end, reason, error, failed: reason === "error" });
    this.#turn = this.#step = undefined;
  }

  #send(time, { kept, added, prefix, images, ...request }) {
    // Requests share one array of messages for as long as it only grows.
    if (kept < this.#sent.length) this.#sent = this.#sent.slice(0, kept);
    for (const message of added) this.#sent.push(message);
    for (const [name, data] of Object.entries(images)) this.#timeline.images.set(name, data);
    this.#prefix = prefix ?? this.#prefix;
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
    const fields = { call: data, output: "", depth: this.#depth };
    const node = add(holder, "call", firstLine(data.title), time, fields);
    const twin = this.#timeline.calls.get(data.id) ?? {};
    if (twin.depth > node.depth) node.hidden = true;
    else this.#timeline.calls.set(data.id, node);
    if (twin.depth < node.depth) twin.hidden = true;
    this.#calls.set(data.id, node);
  }

  #approve(time, call, answer) {
    const span = { phase: "approval", start: Math.max(call.start, this.#answered), end: time };
    call.answer = answer;
    call.spans.push(span);
    this.#step?.spans.push(span);
    this.#answered = time;
  }

  #subagent(time, { call_id, session, title, ended }) {
    if (!this.#agents.has(session)) {
      const holder = this.#calls.get(call_id) ?? this.#turn ?? this.#owner;
      const agent = add(holder, "agent", title, time, { usage: noUsage() });
      this.#agents.set(session, agent);
      if (!this.#timeline.logs.has(session)) {
        this.#timeline.logs.set(session, new LogFold(this.#timeline, agent, this.#depth + 1));
      }
    }
    if (ended) Object.assign(this.#agents.get(session), { end: time, reason: ended });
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

function cutOff(node, time) {
  for (const timed of [node, ...node.spans]) timed.end = Math.min(timed.end ?? time, time);
  for (const child of node.children) if (child.kind === "call") cutOff(child, time);
}

function spend(total, { input, output, cached = 0, cost }) {
  total.input += input;
  total.output += output;
  total.cached += cached;
  if (cost != null) total.cost += cost;
}
