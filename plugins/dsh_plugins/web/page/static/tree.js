// A tree that scrolls smoothly at any size, because only the rows in sight are elements.

import { h, oncePerFrame } from "./dom.js";

const ROW_HEIGHT = 30;
const SPARE_ROWS = 5;

export class Tree {
  #root;
  #drawRow;
  #onSelect;
  #rows = [];
  #drawn = new Map();
  #selected;
  #canvas = h(".rows");
  element = h(".tree", { role: "tree", tabindex: 0, "aria-label": "Trajectory" }, this.#canvas);

  /** `drawRow(node, level)` gives a row's cells. */
  constructor(root, drawRow, onSelect) {
    [this.#root, this.#drawRow, this.#onSelect] = [root, drawRow, onSelect];
    this.element.addEventListener("scroll", () => this.#draw());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    // Not at the click, since a live update may have replaced the row by then.
    this.element.addEventListener("mousedown", ({ target, button }) => {
      const node = this.#rows[target.closest(".row")?.dataset.index]?.node;
      if (!node || button) return;
      if (target.closest(".twist")) this.#fold(node, !node.folded);
      else this.select(node, true);
      setTimeout(() => this.element.focus());
    });
    new ResizeObserver(oncePerFrame(() => this.#draw())).observe(this.element);
  }

  /** Takes in the nodes as they now are. If it was scrolled to the end, it stays there. */
  refresh({ follow = false } = {}) {
    const view = this.element;
    const wasAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < ROW_HEIGHT;
    const visit = (node, level) => {
      if (node.hidden) return;
      this.#rows.push({ node, level });
      if (!node.folded) for (const child of node.children) visit(child, level + 1);
    };
    this.#rows = [];
    for (const node of this.#root.children) visit(node, 1);
    this.#canvas.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    if (follow && wasAtEnd) view.scrollTop = view.scrollHeight;
    this.#drawn.clear();
    this.#canvas.replaceChildren();
    this.#draw();
  }

  #draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(this.#rows.length, (scrollTop + clientHeight) / ROW_HEIGHT + SPARE_ROWS);
    for (const [index, row] of this.#drawn) {
      if (index >= first && index < end) continue;
      row.remove();
      this.#drawn.delete(index);
    }
    for (let index = first; index < end; index++) {
      if (this.#drawn.has(index)) continue;
      const [row, previous] = [this.#row(index), this.#drawn.get(index - 1)];
      this.#drawn.set(index, row);
      if (previous) previous.after(row);
      else this.#canvas.prepend(row);
    }
  }

  #row(index) {
    const { node, level } = this.#rows[index];
    const id = `row-${index}`;
    if (node === this.#selected) this.element.setAttribute("aria-activedescendant", id);
    const attributes = {
      id,
      role: "treeitem",
      "data-index": index,
      "aria-level": level,
      "aria-selected": `${node === this.#selected}`,
      "aria-expanded": node.children.length > 0 && `${!node.folded}`,
      style: { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` },
    };
    return h(`.row.${node.kind}`, attributes, this.#drawRow(node, level));
  }

  #fold(node, folded) {
    node.folded = folded;
    this.refresh();
  }

  select(node, isChosen) {
    const view = this.element;
    const top = this.#rows.findIndex((row) => row.node === node) * ROW_HEIGHT;
    view.scrollTop = Math.min(top, Math.max(view.scrollTop, top + ROW_HEIGHT - view.clientHeight));
    this.#selected = node;
    this.refresh();
    this.#onSelect(node, isChosen);
  }

  #press(event) {
    const node = this.#selected;
    const at = this.#rows.findIndex((row) => row.node === node);
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT);
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    const isOpen = node?.children.length && !node.folded;
    if (!this.#rows.length || event.altKey) return;
    if (move) this.select(this.#rows[Math.max(0, Math.min(at + move, this.#rows.length - 1))].node);
    else if (at < 0) return;
    else if (event.key === "Enter") this.select(node, true);
    else if (event.key === "ArrowRight") this.#fold(node, false);
    else if (event.key !== "ArrowLeft") return;
    else if (isOpen) this.#fold(node, true);
    else if (node.parent !== this.#root) this.select(node.parent);
    event.preventDefault();
  }
}
