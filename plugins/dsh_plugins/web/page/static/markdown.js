// @ts-check
// Markdown as DOM nodes. The parsing is done by `markdown.py`, whose trees this draws.

import { h } from "./dom.js";
import { redraw } from "./place.js";

/** @typedef {string | [string, object, ...any[]]} MarkdownNode */
/** @typedef {(text: string) => Promise<MarkdownNode[] | undefined>} Parser */

/** @type {Parser} */
let parseMarkdown;

/** @param {Parser} parser It gives nothing if it cannot parse, and the text is shown as it is. */
export function useParser(parser) {
  parseMarkdown = parser;
}

/** A text that may grow. Its element fires `drawn` each time that it has been redrawn. */
export class Markdown {
  element = h(".markdown");
  #text = "";
  #isParsing = false;

  /** @param {string} text */
  async show(text) {
    if (text === this.#text) return;
    this.#text = text;
    if (this.#isParsing) return;
    this.#isParsing = true;
    let shown;
    while (shown !== this.#text) {
      shown = this.#text;
      const nodes = await parseMarkdown(shown);
      redraw(this.element, h("div", nodes ? nodes.map(drawNode) : h("p.as-written", shown)));
      this.element.dispatchEvent(new Event("drawn", { bubbles: true }));
    }
    this.#isParsing = false;
  }
}

/** @param {string} text */
export function markdown(text) {
  const drawing = new Markdown();
  drawing.show(text);
  return drawing.element;
}

/** @param {string} text A label or an error, in which only code is marked. It needs no server. */
export function withCode(text) {
  const pieces = text.split(/(?<!`)(`{1,9})(?!`) ?(.{1,2000}?) ?(?<!`)\1(?!`)/);
  // Each span of code leaves three pieces: the text before it, its backticks, and itself.
  return pieces.map((piece, index) => [piece, "", h("code", piece)][index % 3]);
}

/**
 * A command's title is the command itself.
 * @param {string} title
 * @param {string} [kind]
 */
export function callTitle(title, kind) {
  return kind === "execute" ? h("code", title) : withCode(title);
}

/**
 * @param {MarkdownNode} node
 * @returns {string | HTMLElement}
 */
function drawNode(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...children] = node;
  return h(tag, attributes, children.map(drawNode));
}
