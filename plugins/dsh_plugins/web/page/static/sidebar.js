// The list of sessions, and its search.

import { fill, h } from "./dom.js";
import { basename, when } from "./format.js";
import { withCode } from "./markdown.js";
import { markWords } from "./marks.js";
import { get } from "./server.js";

const REFRESH_MILLISECONDS = 3000;
const TYPING_MILLISECONDS = 200;
const STATES = { running: "Working", requires_action: "Needs you", job: "Job running" };

export class Sidebar {
  #sessions = [];
  #words = [];
  #cursor;
  #pages = 1;
  #asked = 0;
  #typing;
  #current;
  #chats;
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

  /** `chats` are those that are open in this page, by id. */
  constructor(cwd, chats) {
    this.#chats = chats;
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
    setInterval(
      () => document.hidden || this.#search.value || this.refresh(),
      REFRESH_MILLISECONDS,
    );
  }

  async refresh(pages = this.#pages) {
    const asked = ++this.#asked;
    const query = { search: this.#search.value.trim(), all: this.#all.checked };
    const found = new Map();
    let words;
    this.#pages = pages;
    try {
      do {
        const page = await get("/sessions", query);
        for (const session of page.sessions) found.set(session.id, session);
        query.cursor = page.cursor;
        words = page.words;
      } while (query.cursor && --pages);
    } catch (error) {
      if (asked === this.#asked) this.#show(h("p.quiet", withCode(error.message)));
      return;
    }
    if (asked !== this.#asked) return;
    [this.#sessions, this.#cursor] = [[...found.values()], query.cursor];
    this.#words = words ?? [];
    this.mark(this.#current);
  }

  mark(current) {
    this.#current = current;
    const entries = this.#sessions.map((session) => this.#entry(session));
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

  /** Leaves the list alone if nothing differs, and otherwise keeps the focus on its session. */
  #show(...content) {
    const list = h(".sessions", content);
    if (list.isEqualNode(this.#list)) return;
    const focused = this.#list.querySelector("a:focus")?.dataset.id;
    fill(this.#list, [...list.children]);
    if (focused) [...this.#list.children].find(({ dataset }) => dataset.id === focused)?.focus();
  }

  #entry({ id, title, cwd, updated, excerpt, seq }) {
    // Reading takes no lock, so a click here never takes a session from an editor.
    const chat = this.#chats.get(id);
    const state = chat?.state === "idle" && chat.jobs.size ? "job" : chat?.state;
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
        this.#all.checked && ` · ${basename(cwd)}`,
        state in STATES && h("span.status", { "data-status": state }, STATES[state]),
      ),
    );
  }
}
