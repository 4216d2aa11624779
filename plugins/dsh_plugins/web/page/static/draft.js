// @ts-check
// What the user has written or picked and not yet sent. The browser keeps it across reloads.

/** @typedef {{ type: "image", mimeType: string, data: string }} ImageBlock */

// Each tab has drafts of its own, and holds a lock by which the others know that it is open.
const previousTab = sessionStorage.getItem("tab");
const tab = crypto.randomUUID();
sessionStorage.setItem("tab", tab);
navigator.locks.request(tab, () => new Promise(() => {}));
await adoptDrafts();

/** Takes over the drafts that this tab had before a reload, and those of tabs that are closed. */
async function adoptDrafts() {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  const tabOf = (/** @type {string} */ key) => key.split("\n")[1];
  const isMine = (/** @type {string} */ key) => tabOf(key) === previousTab;
  const keys = Object.keys(localStorage).filter((key) => key.startsWith("draft:"));
  const open = ((await navigator.locks.query()).held ?? []).map(({ name }) => name);
  for (const key of keys.sort((a, b) => +isMine(b) - +isMine(a))) {
    const isLeft = !open.includes(tabOf(key)) || (isMine(key) && navigation?.type === "reload");
    const [mine, draft] = [`${key.split("\n")[0]}\n${tab}`, localStorage.getItem(key)];
    if (!isLeft || !draft || localStorage.getItem(mine)) continue;
    localStorage.removeItem(key);
    localStorage.setItem(mine, draft);
  }
}

export class Draft {
  text = "";
  /** @type {ImageBlock[]} */
  images = [];
  /** @type {Record<string, string>} The pickers of a session that has no log yet to hold them. */
  picks = {};
  #key;
  #isSaved = true;

  /** @param {string} owner A session's id, or the folder of a new chat. */
  constructor(owner) {
    this.#key = `draft:${owner}\n${tab}`;
    Object.assign(this, JSON.parse(localStorage.getItem(this.#key) ?? "{}"));
  }

  /** False if it is too large for the browser's storage. */
  get isSaved() {
    return this.#isSaved;
  }

  save() {
    const isEmpty = !this.text && !this.images.length && !Object.keys(this.picks).length;
    if (isEmpty) localStorage.removeItem(this.#key);
    this.#isSaved = isEmpty || this.#store(this);
    if (!this.#isSaved) this.#store({ text: this.text, picks: this.picks });
  }

  /** @param {string} id That of the session which a new chat has become. */
  moveTo(id) {
    localStorage.removeItem(this.#key);
    this.#key = `draft:${id}\n${tab}`;
    this.picks = {};
    this.save();
  }

  /** @param {object} fields */
  #store(fields) {
    try {
      localStorage.setItem(this.#key, JSON.stringify(fields));
      return true;
    } catch {
      return false;
    }
  }
}
