// @ts-check
// Updating what is on the screen without moving the reader's place or selection.

const NEAR_THE_END = 40;

/**
 * Makes these the children. Those that are already in place are not touched.
 * @param {Element} parent
 * @param {(Node | null | undefined | false | "" | 0)[]} children
 */
export function arrange(parent, children) {
  const wanted = children.filter((child) => child instanceof Node);
  const kept = new Set(wanted);
  for (const child of Array.from(parent.childNodes)) if (!kept.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Makes `parent` look like `drawn` by changing only what differs, so text that grows stays selected.
 * Listeners are not carried over, so it is for content that has none.
 * @param {Node} parent
 * @param {Node} drawn
 */
export function redraw(parent, drawn) {
  const [olds, news] = [Array.from(parent.childNodes), Array.from(drawn.childNodes)];
  for (const extra of olds.splice(news.length)) extra.remove();
  for (const [index, fresh] of news.entries()) {
    const old = olds[index];
    if (!old) parent.appendChild(fresh);
    else if (old.isEqualNode(fresh)) continue;
    else if (old instanceof Text && fresh instanceof Text && fresh.data.startsWith(old.data)) {
      old.appendData(fresh.data.slice(old.length));
    } else if (old instanceof Element && old.cloneNode().isEqualNode(fresh.cloneNode())) {
      redraw(old, fresh);
    } else old.replaceWith(fresh);
  }
}

/** Keeps the elements of a list for as long as their data is the same. */
export class Drawn {
  /** @type {Map<string, HTMLElement>} */
  #elements = new Map();

  /**
   * @template T
   * @param {T[]} items
   * @param {(item: T) => HTMLElement} draw
   */
  all(items, draw) {
    const before = this.#elements;
    this.#elements = new Map();
    return items.map((item) => {
      const key = JSON.stringify(item);
      const element = before.get(key) ?? draw(item);
      before.delete(key);
      this.#elements.set(key, element);
      return element;
    });
  }
}

/** A box that stays at its end while it grows, until the user scrolls up or selects text in it. */
export class Scroller {
  #view;
  #follows = true;
  #top = 0;
  #isShown = false;

  /**
   * @param {HTMLElement} view
   * @param {HTMLElement} content
   */
  constructor(view, content) {
    this.#view = view;
    view.addEventListener("scroll", () => {
      if (!this.#isShown) return;
      const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_THE_END;
      this.#follows = isAtEnd || (this.#follows && view.scrollTop >= this.#top);
      this.#top = view.scrollTop;
    });
    const sizes = new ResizeObserver(() => this.settle());
    sizes.observe(content);
    sizes.observe(view);
  }

  get isBeingRead() {
    const selection = getSelection();
    const selects = selection?.isCollapsed === false && this.#view.contains(selection.anchorNode);
    return !this.#follows || selects;
  }

  goToEnd() {
    this.#follows = true;
    this.#view.scrollTop = this.#view.scrollHeight;
  }

  /** A browser forgets the position of an element that was taken out of the page. */
  settle() {
    const wasShown = this.#isShown;
    this.#isShown = this.#view.clientHeight > 0;
    if (!this.#isShown) return;
    if (!this.isBeingRead) this.goToEnd();
    else if (!wasShown) this.#view.scrollTop = this.#top;
  }
}
