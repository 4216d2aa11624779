// @ts-check
// Marking the words that were searched for.

import { h } from "./dom.js";

/**
 * @template {HTMLElement} E
 * @param {E} element
 * @param {string[]} words
 */
export function markWords(element, words) {
  if (!words.length) return element;
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.join("|")})`, "i");
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  for (const text of texts) {
    if (text.parentElement?.closest("mark, h3") || !pattern.test(text.data)) continue;
    const pieces = text.data.split(pattern);
    text.replaceWith(...pieces.map((piece, index) => (index % 2 ? h("mark", piece) : piece)));
  }
  return element;
}
