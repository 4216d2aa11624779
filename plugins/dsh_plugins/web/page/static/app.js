// @ts-check
// The frame of the page. Plugins give it its views and panels: see `parts.js`.
//
// The address says what to show: `#/` for a new chat, or `#/ID/VIEW`, such as `#/ID/trajectory`.

import { download, emptyState, fill, h, oneAtATime } from "./dom.js";
import { headingView } from "./header.js";
import { useParser, withCode } from "./markdown.js";
import { openSessions } from "./open.js";
import { Panels } from "./panels.js";
import { parts } from "./parts.js";
import { redraw } from "./place.js";
import { get, parseOnServer, post, request, takeToken } from "./server.js";
import { Sidebar } from "./sidebar.js";
import { Slot } from "./slot.js";

const ADDRESS = /^#\/([\w-]+)\/([^?]+)(\?.*)?$/;

class App {
  #cwd;
  #sidebar;
  /** @type {import("./slot.js").Session} */
  #session;
  /** @type {import("./open.js").OpenSession | undefined} The new chat, while it is shown. */
  #unsaved;
  #viewName = "";
  #query = new URLSearchParams();
  #panels = new Panels();
  #view = new Slot(h(".view"));
  #heading = h(".heading");
  #tabs = h("nav.tabs", { "aria-label": "View" });
  #actions = h(
    ".actions",
    this.#action("Export", exportSession),
    this.#action("Fork", forkSession),
  );
  #problem = h(".notice", { role: "alert", "data-severity": "error", hidden: true });

  /** @param {string} cwd */
  constructor(cwd) {
    this.#cwd = cwd;
    this.#session = { cwd };
    this.#sidebar = new Sidebar(cwd);
    const toggleList = () => document.body.classList.toggle("listing");
    const header = h(
      "header",
      h("button.list-toggle", { onclick: toggleList }, "Sessions"),
      this.#heading,
      h(".header-tools", this.#actions, this.#tabs, this.#panels.buttons),
    );
    const stage = h(".stage", this.#view.element, this.#panels.element);
    fill(document.body, this.#sidebar.element, h("main", header, this.#problem, stage));
    this.#sidebar.element.addEventListener("click", ({ target }) => {
      const link = target instanceof Element && target.closest("a");
      if (!link) return;
      document.body.classList.remove("listing");
      // A hit opens its message again, although the address stays the same.
      if (link.hash === location.hash && link.hash.includes("?")) this.#route();
    });
    addEventListener("hashchange", () => this.#route());
    addEventListener("beforeunload", (event) => {
      if ([...openSessions.all].some(({ inUse }) => inUse)) event.preventDefault();
    });
    const catchUp = oneAtATime(() => this.#catchUp().catch(() => {})); // the chat tells of a loss
    openSessions.addEventListener("change", () => {
      this.#noteFirstPrompt();
      catchUp();
    });
    parts.addEventListener("change", () => this.#viewName && this.#showView());
    this.#sidebar.refresh();
    this.#route();
  }

  async #route() {
    const address = location.hash;
    const [, id, view = "chat", query] = address.match(ADDRESS) ?? [];
    const cwd = this.#cwd;
    this.#viewName = "";
    this.#unsaved = undefined;
    const [session] = await Promise.all([
      id
        ? get(`/sessions/${id}`).catch((error) => ({ id, cwd, error }))
        : { title: "New chat", cwd },
      parts.load(openSessions.find(id)?.liveId).catch(() => {}),
    ]);
    if (address !== location.hash) return;
    this.#problem.hidden = true;
    this.#view.clear();
    this.#showSession(session);
    if (session.error) {
      fill(this.#tabs);
      fill(this.#view.element, emptyState("Not available", withCode(session.error.message)));
      return;
    }
    [this.#viewName, this.#query] = [view, new URLSearchParams(query)];
    this.#showView();
    if (!id) this.#unsaved = openSessions.find(undefined);
  }

  /** @param {import("./slot.js").Session} session */
  #showSession(session) {
    const { id, title } = (this.#session = session);
    redraw(this.#heading, headingView(session));
    this.#actions.hidden = this.#tabs.hidden = !id;
    document.title = title ? `${title} · dsh-acp` : "dsh-acp";
    this.#sidebar.mark(id);
    this.#panels.showFor(session);
    openSessions.show(id);
  }

  /** A view that has gone, or that needs its session open, gives way to the first one. */
  #showView() {
    const { views } = parts.current;
    const part = views.get(this.#viewName) ?? views.values().next().value;
    const tabs = [...views].map(([name, each]) => {
      const href = `#/${this.#session.id}/${name}`;
      return h("a", { href, "aria-current": each === part && "page" }, each.label);
    });
    redraw(this.#tabs, h("div", tabs));
    if (!part) this.#view.clear();
    else if (part !== this.#view.part) {
      this.#view.show(part, { session: this.#session, query: this.#query });
    }
  }

  /** A new chat gets its address with its first prompt. */
  #noteFirstPrompt() {
    const id = this.#unsaved?.id;
    if (!id) return;
    this.#unsaved = undefined;
    history.replaceState(null, "", `#/${id}/chat`);
    this.#showSession({ ...this.#session, id });
    this.#showView();
  }

  /** A turn may have named the session, or reloaded its plugins. */
  async #catchUp() {
    const { id } = this.#session;
    this.#sidebar.refresh();
    if (!this.#viewName) return;
    await parts.load(openSessions.find(id)?.liveId);
    const session = id && (await get(`/sessions/${id}`));
    if (session && id === this.#session.id) this.#showSession(session);
  }

  /**
   * @param {string} label
   * @param {(id: string) => Promise<void>} work
   */
  #action(label, work) {
    const onclick = async (/** @type {MouseEvent} */ { detail }) => {
      if (detail > 1 || !this.#session.id) return; // the second click of a double click
      button.disabled = this.#problem.hidden = true;
      await work(this.#session.id).catch(
        (error) => (fill(this.#problem, withCode(error.message)).hidden = false),
      );
      button.disabled = false;
    };
    const button = h("button", { onclick }, label);
    return button;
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
