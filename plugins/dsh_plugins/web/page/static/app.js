// @ts-check
// The page. Its address says what to show: `#/` for a new chat, `#/ID/chat` or `#/ID/trajectory`.
// After a search, `?at=SEQ&word=WORD` says where the match is.

import { Chat } from "./chat.js";
import { download, emptyState, fill, h } from "./dom.js";
import { follow } from "./follower.js";
import { headingView } from "./header.js";
import { useParser, withCode } from "./markdown.js";
import { get, parseOnServer, post, request, takeToken } from "./server.js";
import { Sidebar } from "./sidebar.js";
import { Trajectory } from "./trajectory.js";

const VIEWS = { chat: "Chat", trajectory: "Trajectory" };
const ADDRESS = /^#\/([\w-]+)\/(chat|trajectory)(\?.*)?$/;

class App {
  #cwd;
  #sidebar;
  /** @type {Map<string, Chat>} */
  #chats = new Map();
  /** @type {Chat | undefined} */
  #newChat;
  /** @type {(() => void) | undefined} */
  #stopFollowing;
  /** @type {string | undefined} */
  #shownId;
  #header = h("header");
  #problem = h(".notice", { role: "alert", "data-severity": "error", hidden: true });
  #view = h(".view");

  /** @param {string} cwd */
  constructor(cwd) {
    this.#cwd = cwd;
    this.#sidebar = new Sidebar(cwd, this.#chats);
    fill(document.body, this.#sidebar.element, h("main", this.#header, this.#problem, this.#view));
    this.#sidebar.element.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")) {
        document.body.classList.remove("listing");
      }
    });
    addEventListener("hashchange", () => this.#route());
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("beforeunload", (event) => {
      if (this.#openChats().some(({ inUse }) => inUse)) event.preventDefault();
    });
    this.#sidebar.refresh();
    this.#route();
  }

  #openChats() {
    return [...this.#chats.values(), this.#newChat].filter((chat) => chat !== undefined);
  }

  /** @param {KeyboardEvent} event */
  #press({ key, target, defaultPrevented, isComposing }) {
    const clearsSearch = target instanceof HTMLInputElement && target.type === "search";
    if (key !== "Escape" || defaultPrevented || isComposing || clearsSearch) return;
    this.#openChats()
      .find(({ element }) => element.isConnected)
      ?.stop();
  }

  async #route() {
    const address = location.hash;
    const [, id, view = "chat", query] = address.match(ADDRESS) ?? [];
    const unsaved = { title: "New chat", cwd: this.#cwd };
    const session = id ? await get(`/sessions/${id}`).catch((error) => ({ id, error })) : unsaved;
    if (address !== location.hash) return;
    this.#stopFollowing?.();
    this.#problem.hidden = true;
    this.#showHeader(session, view);
    this.#release();
    if (session.error) {
      fill(this.#view, emptyState("Not available", withCode(session.error.message)));
    } else if (view === "chat") this.#showChat(session);
    else this.#showTrajectory(session, new URLSearchParams(query));
  }

  /**
   * @param {import("./header.js").Heading} session
   * @param {string} view
   */
  #showHeader(session, view) {
    const { id, title } = session;
    const tabs = Object.entries(VIEWS).map(([name, label]) =>
      h("a", { href: `#/${id}/${name}`, "aria-current": name === view && "page" }, label),
    );
    const toggleList = () => document.body.classList.toggle("listing");
    fill(
      this.#header,
      h("button.list-toggle", { onclick: toggleList }, "Sessions"),
      headingView(session),
      id && [
        h(
          ".actions",
          this.#action("Export", () => exportSession(id)),
          this.#action("Fork", () => forkSession(id)),
          h("nav.tabs", { "aria-label": "View" }, tabs),
        ),
      ],
    );
    document.title = title ? `${title} · dsh-acp` : "dsh-acp";
    this.#shownId = id;
    this.#sidebar.mark(id);
  }

  /**
   * @param {string} label
   * @param {() => Promise<void>} work
   */
  #action(label, work) {
    const onclick = async () => {
      button.disabled = this.#problem.hidden = true;
      await work().catch((error) => (fill(this.#problem, withCode(error.message)).hidden = false));
      button.disabled = false;
    };
    const button = h("button", { onclick }, label);
    return button;
  }

  /** @param {{ id?: string, cwd: string }} session */
  #showChat(session) {
    const open = session.id ? this.#chats.get(session.id) : this.#newChat;
    const chat = open ?? new Chat(session, (changed) => this.#chatChanged(changed));
    if (session.id) this.#chats.set(session.id, chat);
    else this.#newChat = chat;
    fill(this.#view, chat.element);
    chat.focus();
  }

  /**
   * @param {{ id: string, claimed: boolean, now: number }} session
   * @param {URLSearchParams} match
   */
  #showTrajectory(session, match) {
    const trajectory = new Trajectory();
    fill(this.#view, trajectory.element);
    trajectory.focus();
    trajectory.tick(session);
    if (match.has("at")) trajectory.openAt(Number(match.get("at")), match.getAll("word"));
    this.#stopFollowing = follow(session.id, trajectory);
  }

  /** @param {Chat} chat */
  #chatChanged(chat) {
    if (chat === this.#newChat && chat.id) {
      this.#newChat = undefined;
      this.#chats.set(chat.id, chat);
      if (chat.element.isConnected) {
        history.replaceState(null, "", `#/${chat.id}/chat`);
        this.#shownId = chat.id;
        get(`/sessions/${chat.id}`).then((session) => {
          if (chat.element.isConnected) this.#showHeader(session, "chat");
        });
      }
    }
    this.#release();
    this.#sidebar.refresh();
  }

  /** Closes the chats that are out of sight and not in use, so that an editor can open them. */
  #release() {
    for (const [id, chat] of this.#chats) {
      if (id === this.#shownId || chat.inUse) continue;
      chat.close();
      this.#chats.delete(id);
    }
  }
}

/** @param {string} id */
async function exportSession(id) {
  const html = await (await request(`/sessions/${id}/export`)).text();
  download(`session-${id}.html`, html, "text/html");
}

/** @param {string} id */
async function forkSession(id) {
  const copy = await post(`/sessions/${id}/fork`);
  location.hash = `#/${copy.id}/chat`;
}

useParser(parseOnServer);
// A new link that is pasted over the page brings back what the page was showing.
addEventListener("hashchange", (event) => {
  if (!location.hash.startsWith("#token=")) return;
  event.stopImmediatePropagation();
  takeToken(event.oldURL).then(() => location.reload());
});
takeToken("/")
  .then(() => get("/sessions"))
  .then(
    ({ cwd }) => new App(cwd),
    (error) => fill(document.body, emptyState("This page needs its link", withCode(error.message))),
  );
