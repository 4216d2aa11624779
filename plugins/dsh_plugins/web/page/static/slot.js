// @ts-check
// The place of one view, panel or card. Whatever its code throws is shown there and nowhere else.

import { fill, h, oneAtATime } from "./dom.js";
import { messageOf } from "./format.js";
import { withCode } from "./markdown.js";
import { openSessions } from "./open.js";
import { ask } from "./parts.js";

/**
 * @typedef {{ id?: string, title?: string, cwd: string } & Record<string, any>} Session
 *
 * @typedef {object} Given
 * @property {Session} session
 * @property {URLSearchParams} [query] That of a view's address.
 * @property {any} [call] For a card: its `title`, `status`, `input` and `result`.
 *
 * @typedef {object} Services
 * @property {AbortSignal} signal It is aborted when the part leaves the page.
 * @property {(route: string, asked?: object) => Promise<any>} data What a route of the plugin gives.
 * @property {(text: string) => Promise<boolean>} send Types a prompt or a command in the chat.
 * @property {(work: () => unknown, everySeconds?: number) => void} onChange
 *   Runs `work` now, and whenever a call or a turn of the session has ended.
 *
 * @typedef {Given & Services} Context
 * @typedef {(context: Context) => Node | string | Promise<Node | string>} Draw
 */

export class Slot {
  /** @type {import("./parts.js").Part | undefined} */
  part;
  #lifetime = new AbortController();
  #error = h(".notice", { role: "alert", "data-severity": "error", hidden: true });

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
  }

  clear() {
    this.#lifetime.abort();
    this.part = undefined;
    fill(this.element);
  }

  /**
   * @param {import("./parts.js").Part} part
   * @param {Given} given
   */
  show(part, given) {
    this.clear();
    this.part = part;
    this.#lifetime = new AbortController();
    const { signal } = this.#lifetime;
    /** @type {(error: unknown) => void} */
    const fail = (error) => {
      if (signal.aborted) return;
      fill(this.#error, h("strong", `${part.row}: `), withCode(messageOf(error))).hidden = false;
      this.element.prepend(this.#error);
    };
    /** @type {(content: Node | string) => void} */
    const put = (content) => void (signal.aborted || this.element.append(content));
    try {
      const drawn = part.draw({ ...given, ...this.#services(part.row, given.session, fail) });
      if (drawn instanceof Promise) drawn.then(put, fail);
      else put(drawn);
    } catch (error) {
      fail(error);
    }
  }

  /**
   * @param {string} row
   * @param {Session} session
   * @param {(error: unknown) => void} fail
   * @returns {Services}
   */
  #services(row, session, fail) {
    const { signal } = this.#lifetime;
    const unsaved = session.id ? undefined : openSessions.find(undefined);
    const open = () => unsaved ?? openSessions.find(session.id);
    return {
      signal,
      data: async (route, asked) =>
        (await ask(row, route, { session: open()?.liveId ?? session.id, ...asked })).json(),
      send: async (text) => {
        if (open()?.id) location.hash = `#/${open()?.id}/chat`; // where its questions are put
        return (await open()?.type(text)) ?? false;
      },
      onChange: (work, everySeconds) => {
        const run = oneAtATime(async () => {
          try {
            if (!signal.aborted) await work();
            if (!signal.aborted) this.#error.remove();
          } catch (error) {
            fail(error);
          }
        });
        openSessions.addEventListener("change", run, { signal });
        if (everySeconds) {
          const timer = setInterval(() => document.hidden || run(), everySeconds * 1000);
          signal.addEventListener("abort", () => clearInterval(timer));
        }
        run();
      },
    };
  }
}
