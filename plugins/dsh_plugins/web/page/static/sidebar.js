// @ts-check
// The list of sessions, and its search.

import { fill, h } from "./dom.js";
import { basename, messageOf, shortName, when } from "./format.js";
import { withCode } from "./markdown.js";
import { markWords } from "./marks.js";
import { openSessions } from "./open.js";
import { get } from "./server.js";

const REFRESH_MILLISECONDS = 3000;
const TYPING_MILLISECONDS = 200;

/** @typedef {{ id: string, title: string, cwd: string, updated: number } & Record<string, any>} Entry */

export class Sidebar {
  /** @type {Entry[]} */
  #sessions = [];
  /** @type {string[]} */
  #words = [];
  /** @type {string | undefined} */
  #cursor;
  #pages = 1;
  #asked = 0;
  #shownFor = "";
  /** @type {number | undefined} */
  #typing;
  /** @type {string | undefined} */
  #current;
  #list = h(".sessions");
  #search = h("input", {
    type: "search",
    placeholder: "Search sessions",
    "aria-label": "Search sessions",
    oninput: () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.refresh(1), TYPING_MILLISECONDS);
    },
  });
  #all = h("input", { type: "checkbox", onchange: () => this.refresh(1) });

  /** @param {string} cwd */
  constructor(cwd) {
    this.element = h(
      "nav.sidebar",
      { "aria-label": "Sessions" },
      h(
        ".brand",
        h("img", { src: "/static/icon.svg", alt: "" }),
        h("strong", "dsh-acp"),
        h("a.button", { href: "#/" }, "New chat"),
      ),
      this.#search,
      h(".scope", h("span", { title: cwd }, basename(cwd)), h("label", this.#all, "All folders")),
      this.#list,
    );
    setInterval(() => document.hidden || this.refresh(), REFRESH_MILLISECONDS);
  }

  async refresh(pages = this.#pages) {
    const asked = ++this.#asked;
    const query = { search: this.#search.value.trim(), all: this.#all.checked };
    const found = new Map();
    let cursor;
    let words;
    this.#pages = pages;
    try {
      do {
        /** @type {{ sessions: Entry[], cursor?: string, words?: string[] }} */
        const page = await get("/sessions", { ...query, cursor });
        for (const session of page.sessions) found.set(session.id, session);
        cursor = page.cursor;
        words = page.words;
      } while (cursor && --pages);
    } catch (error) {
      if (asked === this.#asked) this.#show(h("p.quiet", withCode(messageOf(error))));
      return;
    }
    if (asked !== this.#asked) return;
    [this.#sessions, this.#cursor] = [[...found.values()], cursor];
    this.#words = words ?? [];
    this.mark(this.#current);
    if (JSON.stringify(query) !== this.#shownFor) this.#list.scrollTop = 0;
    this.#shownFor = JSON.stringify(query);
  }

  /** @param {string | undefined} current */
  mark(current) {
    this.#current = current;
    const folders = [...new Set(this.#sessions.map(({ cwd }) => cwd))];
    const entries = this.#sessions.map((session) => this.#entry(session, folders));
    const more = h("button", { onclick: () => this.refresh(this.#pages + 1) }, "Show more");
    const shown = h("p.quiet", `These are the latest ${entries.length}. There are more.`);
    this.#show(entries.length ? entries : this.#nothing(), this.#cursor && [shown, more]);
  }

  #nothing() {
    const what = this.#words.length ? "Nothing was found" : "No sessions yet";
    if (this.#all.checked) return h("p.quiet", `${what}.`);
    const elsewhere = h(
      "button",
      { onclick: () => this.#all.click() },
      "Look in the other folders",
    );
    return [h("p.quiet", `${what} in this folder.`), elsewhere];
  }

  /**
   * Leaves the list alone if nothing differs, and otherwise keeps the focus on its session.
   * @param {...unknown} content
   */
  #show(...content) {
    const list = h(".sessions", content);
    if (list.isEqualNode(this.#list)) return;
    const focused = this.#list.querySelector("a:focus")?.getAttribute("data-id");
    const { scrollTop } = this.#list;
    fill(this.#list, [...list.children]).scrollTop = scrollTop;
    const links = [...this.#list.querySelectorAll("a")];
    links.find(({ dataset }) => dataset.id === focused)?.focus({ preventScroll: true });
  }

  /**
   * @param {Entry} session
   * @param {string[]} folders
   */
  #entry({ id, title, cwd, updated, excerpt, seq }, folders) {
    // Reading takes no lock, so a click here never takes a session from an editor.
    const chat = openSessions.find(id);
    const activity = chat?.activity;
    const match = new URLSearchParams([["at", seq], ...this.#words.map((word) => ["word", word])]);
    const view = chat ? "chat" : "trajectory";
    const href = seq == null ? `#/${id}/${view}` : `#/${id}/trajectory?${match}`;
    return h(
      "a.session",
      { href, "data-id": id, "aria-current": id === this.#current && "page" },
      h("span.title", title),
      excerpt && markWords(h("span.excerpt", excerpt), this.#words),
      h(
        "span.meta",
        when(updated),
        this.#all.checked && ` · ${shortName(cwd, folders)}`,
        activity && h("span.status", { "data-status": activity.status }, activity.label),
      ),
    );
  }
}
