// @ts-check
// The sessions that this page holds open, as the views that hold them report them.

/**
 * @typedef {object} OpenSession
 * @property {string | undefined} id Undefined until its first prompt gives it a log.
 * @property {string | undefined} liveId The id by which the server knows it while it is open.
 * @property {{ status: string, label: string } | undefined} activity
 * @property {boolean} inUse Whether closing it would lose something.
 * @property {(text: string) => Promise<boolean>} type Sends a prompt or a command.
 */

/** It fires `change` when one of them does, and `shown` when the page goes to another session. */
class OpenSessions extends EventTarget {
  /** @type {Set<OpenSession>} */
  all = new Set();
  /** @type {string | undefined} */
  shownId;

  /** @param {string | undefined} id */
  find(id) {
    return [...this.all].find((session) => session.id === id);
  }

  /** @param {OpenSession} session */
  report(session) {
    this.all.add(session);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {string | undefined} id */
  show(id) {
    this.shownId = id;
    this.dispatchEvent(new Event("shown"));
  }
}

export const openSessions = new OpenSessions();
