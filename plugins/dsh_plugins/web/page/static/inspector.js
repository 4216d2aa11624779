// @ts-check
// All that the log says about the selected row.

import { fill, h } from "./dom.js";
import { costOf, duration } from "./format.js";
import { Markdown, markdown, withCode } from "./markdown.js";
import { markWords } from "./marks.js";
import { patchView } from "./patch.js";
import { redraw } from "./place.js";
import { json, requestView } from "./request.js";
import { nameOf } from "./rows.js";
import { Terminal } from "./terminal.js";
import { textOf } from "./timeline.js";
import { PHASES, endOf, phaseTimes } from "./times.js";

/** @typedef {import("./timeline.js").TimelineNode} Selected */

export class Inspector {
  #timeline;
  /** @type {Selected | undefined} */
  #node;
  /** @type {string[]} Those of the search that led here. */
  #words = [];
  /** @type {ReplyView[]} One for each of a step's attempts. */
  #replies = [];
  #drawnFor = "";
  #terminal = new Terminal();
  #printed = 0;
  #output = h("div");
  #title = h("h2");
  #facts = h("dl.facts");
  #requests = h("div");
  #details = h("div", { ondrawn: () => this.#markMatch() });
  #body = h(".body", { tabindex: 0 }, this.#facts, this.#requests, this.#details, this.#output);

  /**
   * @param {import("./timeline.js").Timeline} timeline
   * @param {() => void} onClose
   */
  constructor(timeline, onClose) {
    this.#timeline = timeline;
    const close = h("button", { onclick: onClose }, "Close");
    const attributes = { hidden: true, "aria-label": "Details" };
    this.element = h("aside.inspector", attributes, h("header", this.#title, close), this.#body);
  }

  /**
   * @param {Selected} node
   * @param {string[]} words
   */
  show(node, words = []) {
    this.#node = node;
    this.#words = words;
    this.#replies = [];
    this.#drawnFor = "";
    this.element.hidden = false;
    this.#terminal = new Terminal();
    this.#printed = 0;
    fill(this.#output, section("Output so far", this.#terminal.element)).hidden = true;
    fill(this.#requests);
    fill(this.#details);
    this.refresh();
    this.#body.scrollTop = 0;
    this.#markMatch();
  }

  /** Redraws only what has changed, so that what the user has opened stays open. */
  refresh() {
    const node = this.#node;
    if (!node || this.element.hidden) return;
    const facts = Object.entries(this.#factsOf(node)).map(
      ([name, value]) => value && h("div", h("dt", name), h("dd", value)),
    );
    const label = node.attempts?.at(-1)?.model ?? node.label;
    redraw(this.#title, h("h2", nameOf(node), h("span.quiet", label)));
    redraw(this.#facts, h("dl", facts));
    if (node.kind === "step") return this.#showAttempts(node.attempts);
    if (`${node.end}` !== this.#drawnFor) fill(this.#details, this.#detailsOf(node));
    this.#drawnFor = `${node.end}`;
    // A result holds the output too, unless the call was stopped.
    const { output = "", result } = node;
    const isShown = !result || result.stopped || this.#printed > 0;
    this.#output.hidden = !(output && isShown);
    if (isShown) {
      this.#terminal.write(output.slice(this.#printed));
      this.#printed = output.length;
    }
  }

  #markMatch() {
    markWords(this.#details, this.#words)
      .querySelector("mark")
      ?.scrollIntoView({ block: "center" });
  }

  /** @param {any[]} attempts */
  #showAttempts(attempts) {
    for (const [index, attempt] of attempts.entries()) {
      if (index === this.#replies.length) {
        const title = index ? `Sent again, attempt ${index + 1}` : "Sent to the model";
        this.#requests.append(section(title, requestView(attempt, this.#timeline.images)));
        this.#replies.push(new ReplyView(!attempt.text));
        this.#details.append(this.#replies[index].element);
      }
      this.#replies[index].show(attempt);
    }
  }

  /** @param {Selected} node */
  #factsOf(node) {
    const { usage, start } = node;
    const { now } = this.#timeline;
    const times = phaseTimes([node], now);
    const phases = Object.entries(PHASES).map(([id, name]) => [
      name,
      times[id] && duration(times[id]),
    ]);
    return {
      Began: new Date(start).toLocaleTimeString(),
      On: new Date(start).toLocaleDateString(),
      Took: node.kind !== "mark" && duration(endOf(node, now) - start),
      ...Object.fromEntries(phases),
      ...(usage?.input && {
        Input: usage.input.toLocaleString(),
        Cached: usage.cached.toLocaleString(),
        Output: usage.output.toLocaleString(),
        Cost: costOf(usage),
      }),
      Thinking: node.attempts?.at(-1)?.thinking,
      Answer: node.answer?.replace("_", " "),
      "Exit status": node.result?.exit_code?.toString(),
    };
  }

  /** @param {Selected} node */
  #detailsOf({ kind, text, error, call, changes, result }) {
    if (kind === "mark") return section("Text", markdown(text));
    if (kind !== "call") {
      return [
        text && section("Prompt", h("pre", text)),
        error && section("Error", errorView(error)),
      ];
    }
    const patch = call.patch ?? changes?.patch;
    const statuses = (result?.statuses ?? []).map(
      (/** @type {any} */ { command, status }) => `exit ${status}  ${command}`,
    );
    return [
      patch && section("Changes", patchView(patch, this.#timeline.session.cwd)),
      changes?.folded && section("Changes", markdown(changes.folded)),
      call.detail && section("Details", markdown(call.detail)),
      section("Arguments", json(call.arguments ?? {})),
      result && section("Result, as the model read it", h("pre", textOf(result.content))),
      statuses.length && section("Each command", h("pre", statuses.join("\n"))),
    ];
  }
}

class ReplyView {
  #title = h("h3");
  #error = h("div");
  #reasoning = new Markdown();
  #thinking = h("details.thought", h("summary", "Thinking"), h(".body", this.#reasoning.element));
  #text = new Markdown();
  #calls = h(".calls");
  element = h("section", this.#title, this.#error, this.#thinking, this.#text.element, this.#calls);

  /** @param {boolean} showsThinking */
  constructor(showsThinking) {
    this.#thinking.open = showsThinking;
  }

  /** @param {{ reasoning: string, text: string, calls: any[], error?: string }} attempt */
  show({ reasoning, text, calls, error }) {
    fill(this.#title, error ? "Failed attempt" : "Reply");
    fill(this.#error, error && errorView(error)).hidden = !error;
    this.#thinking.hidden = !reasoning;
    this.#reasoning.show(reasoning);
    this.#text.show(text);
    for (const call of calls.slice(this.#calls.children.length)) {
      this.#calls.append(h("pre", h("strong", call.name), ` ${call.arguments}`));
    }
  }
}

/** @type {(title: string, content: unknown) => HTMLElement} */
const section = (title, content) => h("section", h("h3", title), content);

/** @param {string} error */
function errorView(error) {
  return h(".notice", { "data-severity": "error" }, withCode(error));
}
