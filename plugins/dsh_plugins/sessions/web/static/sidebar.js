// The list of sessions, and its search.

import { fill, h } from "./dom.js";
import { basename, when } from "./format.js";
import { get } from "./server.js";

const REFRESH_MILLISECONDS = 3000;
const TYPING_MILLISECONDS = 200;
const STATES = { running: "Working", requires_action: "Needs you" };

export class Sidebar {
  #sessions = [];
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
    this.#pages = pages;
    try {
      do {
        const page = await get("/sessions", query);
        for (const session of page.sessions) found.set(session.id, session);
        query.cursor = page.cursor;
      } while (query.cursor && --pages);
    } catch (error) {
      if (asked === this.#asked) this.#show(h("p.quiet", error.message));
      return;
    }
    if (asked !== this.#asked) return;
    [this.#sessions, this.#cursor] = [[...found.values()], query.cursor];
    this.mark(this.#current);
  }

  mark(current) {
    this.#current = current;
    const entries = this.#sessions.map((session) => this.#entry(session));
    const more = h("button", { onclick: () => this.refresh(this.#pages + 1) }, "Show more");
    const nothing = h("p.quiet", this.#search.value ? "Nothing was found." : "No sessions yet.");
    this.#show(entries.length ? entries : nothing, this.#cursor && more);
  }

  /** Leaves the list alone if nothing differs, and otherwise keeps the focus on its session. */
  #show(...content) {
    const list = h(".sessions", content);
    if (list.isEqualNode(this.#list)) return;
    const focused = this.#list.querySelector("a:focus")?.dataset.id;
    fill(this.#list, [...list.children]);
    if (focused) [...this.#list.children].find(({ dataset }) => dataset.id === focused)?.focus();
  }

  #entry({ id, title, cwd, updated, excerpt }) {
    // Reading takes no lock, so a click here never takes a session from an editor.
    const chat = this.#chats.get(id);
    const href = `#/${id}/${chat ? "chat" : "trajectory"}`;
    return h(
      "a.session",
      { href, "data-id": id, "aria-current": id === this.#current && "page" },
      h("span.title", title),
      excerpt && h("span.excerpt", excerpt),
      h(
        "span.meta",
        when(updated),
        this.#all.checked && ` · ${basename(cwd)}`,
        chat?.state in STATES &&
          h("span.status", { "data-status": chat.state }, STATES[chat.state]),
      ),
    );
  }
}
