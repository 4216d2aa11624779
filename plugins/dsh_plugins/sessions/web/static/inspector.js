// All that the log says about the selected row.

import { disclosure, fill, h } from "./dom.js";
import { dollars, duration } from "./format.js";
import { markdown } from "./markdown.js";
import { patchView } from "./patch.js";
import { json, requestView } from "./request.js";
import { nameOf } from "./rows.js";
import { PHASES, textOf } from "./timeline.js";

export class Inspector {
  #timeline;
  #node;
  #isFinal = false;
  #attempts = 0;
  #title = h("h2");
  #facts = h("dl.facts");
  #requests = h("div");
  #details = h("div");
  #body = h(".body", { tabindex: 0 }, this.#facts, this.#requests, this.#details);

  constructor(timeline, onClose) {
    this.#timeline = timeline;
    const close = h("button", { onclick: onClose }, "Close");
    const attributes = { hidden: true, "aria-label": "Details" };
    this.element = h("aside.inspector", attributes, h("header", this.#title, close), this.#body);
  }

  show(node) {
    [this.#node, this.#isFinal, this.#attempts] = [node, false, 0];
    this.element.hidden = false;
    fill(this.#requests);
    this.refresh();
    this.#body.scrollTop = 0;
  }

  /** Redraws only what can have changed, so that what the user has opened stays open. */
  refresh() {
    const node = this.#node;
    if (!node || this.#isFinal || this.element.hidden) return;
    this.#isFinal = node.end !== undefined;
    const { attempts = [] } = node;
    const fact = ([name, value]) => value && h("div", h("dt", name), h("dd", value));
    fill(this.#title, nameOf(node), h("span.quiet", attempts.at(-1)?.model ?? node.label));
    fill(this.#facts, Object.entries(this.#factsOf(node)).map(fact));
    fill(this.#details, this.#detailsOf(node));
    for (const attempt of attempts.slice(this.#attempts)) {
      const title = this.#attempts++
        ? `Sent again, attempt ${this.#attempts}`
        : "Sent to the model";
      this.#requests.append(section(title, requestView(attempt, this.#timeline.images)));
    }
  }

  #factsOf(node) {
    const { usage, start, end = this.#timeline.now } = node;
    const times = this.#timeline.phaseTimes([node, ...node.children]);
    const phases = Object.entries(PHASES).map(([id, name]) => [
      name,
      times[id] && duration(times[id]),
    ]);
    return {
      Began: new Date(start).toLocaleTimeString(),
      Took: node.kind !== "mark" && duration(end - start),
      ...Object.fromEntries(phases),
      ...(usage?.input && {
        Input: usage.input.toLocaleString(),
        Cached: usage.cached.toLocaleString(),
        Output: usage.output.toLocaleString(),
        Cost: dollars(usage.cost),
      }),
      Answer: node.answer?.replace("_", " "),
      "Exit status": node.result?.exit_code?.toString(),
    };
  }

  #detailsOf({ kind, text, error, attempts, call, result, output }) {
    if (kind === "step") return attempts.map(replyView);
    if (kind === "mark") return section("Text", markdown(text));
    if (kind !== "call") {
      return [
        text && section("Prompt", h("pre", text)),
        error && section("Error", h("pre", error)),
      ];
    }
    return [
      call.patch && section("Changes", patchView(call.patch, this.#timeline.cwd)),
      call.detail && section("Details", markdown(call.detail)),
      section("Arguments", json(call.arguments ?? {})),
      result && section("Result", h("pre", textOf(result.content))),
      !result && output && section("Output so far", h("pre", output)),
    ];
  }
}

function section(title, ...content) {
  return h("section", h("h3", title), content);
}

function replyView({ reasoning, text, calls, error }) {
  return section(
    error ? "Failed attempt" : "Reply",
    error && h(".notice", { "data-severity": "error" }, error),
    reasoning && disclosure("Thinking", () => markdown(reasoning), !text),
    text && markdown(text),
    calls.map((call) => h("pre", h("strong", call.name), ` ${call.arguments}`)),
  );
}
