// The page. Its address says what to show: `#/` for a new chat, `#/ID/chat` or `#/ID/trajectory`.

import { Chat } from "./chat.js";
import { emptyState, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";
import { connect, get, takeToken } from "./server.js";
import { Sidebar } from "./sidebar.js";
import { Trajectory } from "./trajectory.js";

const VIEWS = { chat: "Chat", trajectory: "Trajectory" };

class App {
  #cwd;
  #sidebar;
  #chats = new Map();
  #newChat;
  #log;
  #session = {};
  #title = h("h1");
  #tabs = h("nav.tabs", { "aria-label": "View" });
  #view = h(".view");

  constructor(cwd) {
    this.#cwd = cwd;
    this.#sidebar = new Sidebar(cwd, this.#chats);
    const onclick = () => document.body.classList.toggle("listing");
    const menu = h("button.list-toggle", { onclick }, "Sessions");
    const main = h("main", h("header", menu, this.#title, this.#tabs), this.#view);
    fill(document.body, this.#sidebar.element, main);
    this.#sidebar.element.addEventListener("click", ({ target }) => {
      if (target.closest("a")) document.body.classList.remove("listing");
    });
    addEventListener("hashchange", () => this.#route());
    addEventListener("beforeunload", (event) => {
      if ([...this.#chats.values()].some(({ state }) => state !== "idle")) event.preventDefault();
    });
    this.#sidebar.refresh();
    this.#route();
  }

  async #route() {
    const address = location.hash;
    const [, id, view = "chat"] = address.match(/^#\/([\w-]+)\/(chat|trajectory)$/) ?? [];
    const unsaved = { title: "New chat", cwd: this.#cwd };
    const session = id ? await get(`/sessions/${id}`).catch((error) => ({ error })) : unsaved;
    if (address !== location.hash) return;
    this.#log?.close();
    this.#showHeader(session, view);
    this.#release();
    if (session.error)
      fill(this.#view, emptyState("Not available", markdown(session.error.message)));
    else if (view === "chat") this.#showChat(session);
    else this.#showTrajectory(id);
  }

  #showHeader(session, view) {
    const { id, title = "" } = (this.#session = session);
    const tab = ([name, label]) =>
      h("a", { href: `#/${id}/${name}`, "aria-current": name === view && "page" }, label);
    document.title = title ? `${title} · dsh-acp` : "dsh-acp";
    fill(this.#title, title);
    fill(this.#tabs, id && Object.entries(VIEWS).map(tab));
    this.#sidebar.mark(id);
  }

  #showChat(session) {
    const open = session.id ? this.#chats.get(session.id) : this.#newChat;
    const chat = open ?? new Chat(session, (changed) => this.#chatChanged(changed));
    if (session.id) this.#chats.set(session.id, chat);
    else this.#newChat = chat;
    fill(this.#view, chat.element);
    chat.focus();
  }

  #showTrajectory(id) {
    const trajectory = new Trajectory();
    fill(this.#view, trajectory.element);
    trajectory.focus();
    this.#log = connect(
      `/sessions/${id}/log`,
      (news) => (news.error ? trajectory.warn(news.error) : trajectory.feed(news)),
      () => trajectory.warn("No longer following this session. Reload to try again."),
    );
  }

  #chatChanged(chat) {
    if (chat === this.#newChat && chat.id) {
      this.#newChat = undefined;
      this.#chats.set(chat.id, chat);
      if (chat.element.isConnected) {
        history.replaceState(null, "", `#/${chat.id}/chat`);
        this.#showHeader({ ...this.#session, id: chat.id }, "chat");
        get(`/sessions/${chat.id}`).then((session) => {
          if (chat.element.isConnected) this.#showHeader(session, "chat");
        });
      }
    }
    this.#release();
    this.#sidebar.refresh();
  }

  /** Closes the chats that are out of sight and idle, so that an editor can open them. */
  #release() {
    for (const [id, chat] of this.#chats) {
      if (id === this.#session.id || chat.inUse) continue;
      chat.close();
      this.#chats.delete(id);
    }
  }
}

takeToken();
addEventListener("hashchange", () => takeToken() && location.reload());
get("/sessions").then(
  ({ cwd }) => new App(cwd),
  (error) => fill(document.body, emptyState("This page needs its link", markdown(error.message))),
);
