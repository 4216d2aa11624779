// @ts-check
// The Trajectory view: totals, the tree of a session on a timeline, and the selected row's details.

import { fill, h, oncePerFrame } from "./dom.js";
import { costOf, count, duration, percent, plural } from "./format.js";
import { Inspector } from "./inspector.js";
import { withCode } from "./markdown.js";
import { cells, columns } from "./rows.js";
import { Timeline } from "./timeline.js";
import { PHASES, phaseTimes } from "./times.js";
import { Tree } from "./tree.js";

/** @typedef {import("./timeline.js").TimelineNode} Row */

export class Trajectory {
  #timeline = new Timeline();
  #isDrawn = false;
  /** @type {{ seq: number, words: string[] } | undefined} */
  #match;
  #totals = h(".totals");
  #warning = h(".notice", { role: "alert", "data-severity": "warning", hidden: true });
  #inspector = new Inspector(this.#timeline, () => this.#closeInspector());
  #tree = new Tree(
    this.#timeline.root,
    (/** @type {Row} */ node, /** @type {number} */ level) => cells(node, level, this.#timeline),
    (/** @type {Row} */ node, /** @type {boolean} */ isChosen) =>
      (isChosen || !this.#inspector.element.hidden) && this.#inspector.show(node),
  );
  #drawSoon = oncePerFrame(() => this.#draw());
  element = h(
    ".trajectory",
    {
      onkeydown: (/** @type {KeyboardEvent} */ { key }) =>
        key === "Escape" && this.#closeInspector(),
    },
    this.#warning,
    this.#totals,
    h(".split", h(".table", columns(), this.#tree.element), this.#inspector.element),
  );

  get session() {
    return this.#timeline.session;
  }

  get hasOpenTurn() {
    return this.#turns().some(({ end }) => end === undefined);
  }

  focus() {
    this.#tree.element.focus();
  }

  /** @param {import("./timeline.js").Batch[]} batches */
  feed(batches) {
    for (const batch of batches) this.#timeline.feed(batch);
    this.#drawSoon();
  }

  /** @param {{ claimed: boolean, now: number } | undefined} writer Undefined if it is not known. */
  tick(writer) {
    this.#timeline.isAlive = writer?.claimed;
    this.#timeline.now = writer?.claimed ? writer.now : undefined;
    if (this.#isDrawn) this.#drawSoon();
  }

  noteWriter() {
    this.#timeline.isAlive = true;
  }

  /**
   * Once the log is here, opens the row that holds a line of it, and marks these words there.
   * @param {number} seq
   * @param {string[]} words
   */
  openAt(seq, words) {
    this.#match = { seq, words };
  }

  /** @param {string} text */
  warn(text) {
    if (this.#warning.hidden) fill(this.#warning, withCode(text)).hidden = false;
  }

  #closeInspector() {
    this.#inspector.element.hidden = true;
    this.focus();
  }

  #turns() {
    return this.#timeline.root.children.filter(({ kind }) => kind === "turn");
  }

  #draw() {
    const turns = this.#turns();
    // Turns have the numbers that `/rewind` and `/fork` take.
    let number = 0;
    for (const turn of turns) {
      turn.hasSteps = turn.children.some(({ kind }) => kind === "step");
      turn.number = turn.hasSteps && !turn.undone && ++number;
    }
    this.#drawTotals(turns, number);
    this.#tree.refresh({ follow: this.#isDrawn || this.hasOpenTurn });
    this.#inspector.refresh();
    if (!this.#isDrawn) this.#openMatch();
    this.#isDrawn = true;
  }

  #openMatch() {
    const node = this.#match && this.#timeline.nodeAt(this.#match.seq);
    if (!node) return;
    this.#tree.select(node, false);
    this.#inspector.show(node, this.#match?.words);
  }

  /**
   * @param {Row[]} turns
   * @param {number} standing
   */
  #drawTotals(turns, standing) {
    const { root, now, steps, latestRequest: request } = this.#timeline;
    const { input, cached, output } = root.usage;
    const times = phaseTimes(turns, now);
    const worked = Object.values(times).reduce((sum, time) => sum + time);
    const phases = Object.entries(PHASES).filter(([id]) => id !== "retrying" || times[id]);
    const shares = phases
      .filter(([id]) => times[id])
      .map(([id]) => h(`i.${id}`, { style: { flexGrow: times[id] } }));
    const keys = phases.map(([id, name]) =>
      h("span", h(`i.${id}`), name, h("b", duration(times[id]))),
    );
    fill(
      this.#totals,
      total("Time", duration(worked), `${plural(standing, "turn")}, ${plural(steps, "step")}`),
      total("Tokens", count(input + output), `${count(input)} in, ${count(output)} out`),
      total("Cache hits", percent(cached, input), `${count(cached)} tokens`),
      total("Cost", costOf(root.usage), aboutPrices(root.usage)),
      request && total("Thinking", request.thinking || "default", request.model),
      h(".phases", h(".shares", shares), h(".legend", keys)),
    );
  }
}

/** @type {(name: string, value: string, note: string) => HTMLElement} */
const total = (name, value, note) =>
  h(".total", h("span.quiet", name), h("strong", value), h("span.quiet", note));

/** @param {{ cost: number | null, requests: number, unpriced: number }} usage */
function aboutPrices({ cost, requests, unpriced }) {
  if (cost === null) return "price unknown";
  return unpriced ? `${unpriced} of ${requests} requests unpriced` : "US dollars";
}
