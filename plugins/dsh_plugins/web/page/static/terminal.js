// @ts-check
// A command's output as a terminal shows it: in colour, and with redrawn lines drawn once.

import { fill, h, oncePerFrame } from "./dom.js";
import { Scroller, arrange, redraw } from "./place.js";

const MAX_LINES = 2000;
const MAX_LINES_WHILE_READ = 20_000;
const MAX_COLUMN_JUMP = 1000;
/* oxlint-disable no-control-regex */
const PIECE =
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[^]/gu;
const UNFINISHED_CODE = /\x1b(?:\[[0-?]{0,50}|\][^\x07\x1b\n]{0,2000})?$/;
/* oxlint-enable no-control-regex */

/** @typedef {{ character: string, style: string }} Cell */

export class Terminal {
  #note = h(".quiet", { hidden: true });
  #screen = h("div");
  element = h("pre.terminal", { tabindex: 0 }, this.#note, this.#screen);
  #scroller = new Scroller(this.element, this.#screen);
  /** @type {Cell[][]} */
  #lines = [[]];
  /** @type {WeakMap<Cell[], HTMLElement>} */
  #elements = new WeakMap();
  /** @type {Set<Cell[]>} */
  #changed = new Set();
  /** @type {WeakMap<Cell[], number>} How many lines a note of a gap stands for. */
  #gaps = new WeakMap();
  #dropped = 0;
  #row = 0;
  #column = 0;
  #colour = "";
  #weight = "";
  #unfinished = "";
  #drawSoon = oncePerFrame(() => this.#draw());

  /** @param {string} text */
  write(text) {
    const pending = this.#unfinished + text;
    this.#unfinished = pending.match(UNFINISHED_CODE)?.[0] ?? "";
    const whole = pending.slice(0, pending.length - this.#unfinished.length);
    for (const [piece, numbers, command] of whole.matchAll(PIECE)) {
      if (command) this.#obey(command, numbers.split(";").map(Number));
      else this.#put(piece);
    }
    const limit = this.#scroller.isBeingRead ? MAX_LINES_WHILE_READ : MAX_LINES;
    const gone = this.#lines.splice(0, Math.max(0, this.#lines.length - limit));
    const excess = gone.length;
    for (const line of gone) {
      this.#dropped += this.#gaps.get(line) ?? 1;
      this.#changed.delete(line);
    }
    this.#row = Math.max(0, this.#row - excess);
    this.#drawSoon();
  }

  /** @param {number} lines The next line is a note that stands for so many. */
  skip(lines) {
    this.#gaps.set(this.#lines[this.#row], lines);
  }

  /** @param {string} character */
  #put(character) {
    if (character === "\n") {
      this.#lines[++this.#row] ??= [];
      this.#column = 0;
    } else if (character === "\r") this.#column = 0;
    else if (character === "\b") this.#column = Math.max(0, this.#column - 1);
    else if (character >= " " || character === "\t") {
      const style = this.#colour + this.#weight;
      this.#lines[this.#row][this.#column++] = { character, style };
      this.#changed.add(this.#lines[this.#row]);
    }
  }

  /**
   * @param {string} command
   * @param {number[]} numbers
   */
  #obey(command, numbers) {
    const count = numbers[0] || 1;
    const line = this.#lines[this.#row];
    this.#changed.add(line);
    if (command === "m") this.#restyle(numbers);
    else if (command === "A") this.#row = Math.max(0, this.#row - count);
    else if (command === "B") this.#row = Math.min(this.#lines.length - 1, this.#row + count);
    else if (command === "C") this.#column += Math.min(count, MAX_COLUMN_JUMP);
    else if (command === "D") this.#column = Math.max(0, this.#column - count);
    else if (command === "G") this.#column = Math.min(count, MAX_COLUMN_JUMP) - 1;
    else if (command === "K") line.splice(numbers[0] ? 0 : this.#column);
    else if (command === "J" && !numbers[0]) {
      line.splice(this.#column);
      this.#lines.splice(this.#row + 1);
    }
  }

  /** @param {number[]} codes */
  #restyle(codes) {
    for (let at = 0; at < codes.length; at++) {
      const code = codes[at];
      if (code === 0 || code === 39) this.#colour = "";
      if (code === 0 || code === 22) this.#weight = "";
      if (code === 1) this.#weight = ".bold";
      if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) {
        this.#colour = `.ansi-${code % 10}`;
      }
      // Colours beyond the first sixteen are not drawn, and their numbers are no codes.
      if (code === 38 || code === 48) at += codes[at + 1] === 5 ? 2 : 4;
    }
  }

  /** Each line keeps its element, so that what is selected or in sight stays so. */
  #draw() {
    const last = this.#lines.findLastIndex((line) => line.length > 0);
    const elements = this.#lines.slice(0, last + 1).map((line, index) => {
      const element = this.#elements.get(line) ?? h("span");
      const isWhole = element.lastChild?.textContent?.endsWith("\n") === index < last;
      if (this.#changed.has(line) || !isWhole) redraw(element, lineView(line, index < last));
      this.#elements.set(line, element);
      return element;
    });
    this.#changed.clear();
    arrange(this.#screen, elements);
    const note = this.#dropped ? `${this.#dropped} earlier lines are not shown.\n` : "";
    fill(this.#note, note).hidden = !note;
    this.element.classList.toggle("has-output", last >= 0);
    this.#scroller.settle();
  }
}

/**
 * @param {Cell[]} line
 * @param {boolean} hasEnded
 */
function lineView(line, hasEnded) {
  const runs = [{ style: "", text: "" }];
  let run = runs[0];
  for (const { character = " ", style = "" } of Array.from(line, (cell) => ({ ...cell }))) {
    if (style !== run.style) runs.push((run = { style, text: "" }));
    run.text += character;
  }
  if (hasEnded) run.text += "\n";
  return h(
    "span",
    runs.map(({ style, text }) => (style ? h(`span${style}`, text) : text)),
  );
}
