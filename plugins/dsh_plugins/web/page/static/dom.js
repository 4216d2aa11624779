// @ts-check
// Building elements. A string always becomes a text node, so nothing can turn into markup.

/**
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}`
 *   ? ElementFor<Tag>
 *   : S extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[S] : HTMLElement} ElementFor
 */

/**
 * `h("a.link.quiet", { href, onclick }, ...children)`. False and null values are left out.
 * @template {string} S
 * @param {S} selector
 * @param {...any} children
 * @returns {ElementFor<S>}
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return /** @type {ElementFor<S>} */ (fill(element, children));
}

/**
 * @template {HTMLElement} E
 * @param {E} element
 * @param {...any} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/**
 * A section whose body is built only when it is first opened.
 * @param {unknown} summary
 * @param {() => unknown} body
 */
export function disclosure(summary, body, open = false) {
  const details = h("details", { open }, h("summary", summary));
  const build = () => details.children.length === 1 && details.append(h(".body", body()));
  if (open) build();
  details.addEventListener("toggle", build);
  return details;
}

/**
 * A function that runs `work` before the next frame, once however often it is called.
 * @param {() => void} work
 */
export function oncePerFrame(work) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      work();
    });
  };
}

/**
 * A function that runs `work`. Calls that come while it runs make it run once more afterwards.
 * @param {() => Promise<unknown>} work
 */
export function oneAtATime(work) {
  let [isRunning, isDue] = [false, false];
  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isDue) {
        isDue = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}

/**
 * @param {string} name
 * @param {BlobPart} text
 * @param {string} type
 */
export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {string} title
 * @param {...unknown} explanation
 */
export function emptyState(title, ...explanation) {
  return h(".empty", h("h2", title), h("p", explanation));
}
