// @ts-check
// What plugins add to the page. Each has a module whose default export is given a `Page`.

import { fill, h } from "./dom.js";
import { markdown } from "./markdown.js";
import { openSessions } from "./open.js";
import { get, request } from "./server.js";

const LOADING_MILLISECONDS = 5000;

/**
 * @typedef {import("./slot.js").Draw} Draw
 * @typedef {{ row: string, label: string, draw: Draw }} Part
 * @typedef {Record<"views" | "panels" | "cards", Map<string, Part>>} Parts
 * @typedef {{ row: string, module: string, style?: string }} Listed
 *
 * @typedef {object} Page
 * @property {typeof h} h
 * @property {typeof fill} fill
 * @property {typeof markdown} markdown
 * @property {typeof openSessions} sessions
 * @property {(route: string, asked?: object) => Promise<Response>} ask
 * @property {(label: string, draw: Draw) => void} view A tab of a session.
 * @property {(label: string, draw: Draw) => void} panel It opens beside any view.
 * @property {(tool: string, draw: Draw) => void} card It stands for that tool's result.
 */

/** It fires `change` when a plugin has come, gone or been replaced. */
class Loaded extends EventTarget {
  current = noParts();
  /** @type {Map<string, Promise<Parts>>} */
  #modules = new Map();
  #listing = "";
  #asked = 0;
  #styles = document.head.appendChild(h("div"));

  /** @param {string | undefined} session One that is open, whose own rows then count too. */
  async load(session) {
    const asked = ++this.#asked;
    /** @type {Listed[]} */
    const listed = (await get("/parts", { session })).parts;
    const all = await Promise.all(listed.map((each) => this.#start(each)));
    if (asked !== this.#asked || JSON.stringify(listed) === this.#listing) return;
    this.#listing = JSON.stringify(listed);
    this.current = {
      views: new Map(all.flatMap(({ views }) => [...views])),
      panels: new Map(all.flatMap(({ panels }) => [...panels])),
      cards: new Map(all.flatMap(({ cards }) => [...cards])),
    };
    const link = (/** @type {Listed} */ { style }) =>
      style && h("link", { rel: "stylesheet", href: style });
    fill(this.#styles, listed.map(link));
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Listed} listed */
  #start(listed) {
    const started = this.#modules.get(listed.module) ?? start(listed);
    this.#modules.set(listed.module, started);
    return started;
  }
}

export const parts = new Loaded();

/**
 * Calls a plugin's route.
 * @param {string} row
 * @param {string} route
 * @param {object} [asked] Its `session` says whose rows to look among.
 */
export function ask(row, route, asked = {}) {
  const path = `/data/${encodeURIComponent(row)}/${encodeURIComponent(route)}`;
  return request(path, { method: "POST", body: JSON.stringify(asked) });
}

/** @returns {Parts} */
function noParts() {
  return { views: new Map(), panels: new Map(), cards: new Map() };
}

/**
 * A module that does not load becomes a panel that says why.
 * @param {Listed} listed
 */
async function start({ row, module }) {
  const added = noParts();
  /** @type {(label: string) => string} */
  const nameFor = (label) => encodeURIComponent(label.toLowerCase());
  /** @type {Page} */
  const page = {
    h,
    fill,
    markdown,
    sessions: openSessions,
    ask: (route, asked) => ask(row, route, asked),
    view: (label, draw) => added.views.set(nameFor(label), { row, label, draw }),
    panel: (label, draw) => added.panels.set(nameFor(label), { row, label, draw }),
    card: (tool, draw) => added.cards.set(tool, { row, label: tool, draw }),
  };
  const tooSlow = new Promise((_, reject) => {
    setTimeout(() => reject(new Error("Its module did not load in time.")), LOADING_MILLISECONDS);
  });
  try {
    await Promise.race([import(module).then((loaded) => loaded.default(page)), tooSlow]);
  } catch (error) {
    page.panel(`${row} failed`, () => Promise.reject(error));
  }
  return added;
}
