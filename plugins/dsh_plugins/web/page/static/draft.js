// @ts-check
// What the user has written or picked and not yet sent. The browser keeps it across reloads.

/** @typedef {{ type: "image", mimeType: string, data: string }} ImageBlock */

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
    this.#key = `draft:${owner}`;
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
    this.#key = `draft:${id}`;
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
