// @ts-check
// Reaching the server, with the token from the printed link.

const token = () => localStorage.getItem("token") ?? "none";

/**
 * Moves the token out of the address bar, into storage that only this origin can read. All tabs
 * share that, so the token of an old link is not kept.
 * @param {string} address What the address bar shows in its place.
 */
export async function takeToken(address) {
  const offered = location.hash.match(/^#token=([\w-]+)$/)?.[1];
  if (!offered) return;
  history.replaceState(null, "", address);
  const headers = { Authorization: `Bearer ${offered}` };
  const response = await fetch("/sessions", { headers }).catch(() => undefined);
  if (response?.ok) localStorage.setItem("token", offered);
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function request(path, options) {
  const headers = { Authorization: `Bearer ${token()}` };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The server has stopped. Run `dsh-acp web` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * @param {string} path
 * @param {Record<string, any>} [query] Its empty values are left out.
 */
export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return (await request(`${path}?${new URLSearchParams(given)}`)).json();
}

/**
 * @param {string} path
 * @param {unknown} [body]
 */
export async function post(path, body) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/** @type {{ texts: string[], reply: Promise<any> } | undefined} */
let batch;

/**
 * Texts that come together, as those of a replay do, are parsed in one request.
 * @type {import("./markdown.js").Parser}
 */
export async function parseOnServer(text) {
  if (!batch) {
    /** @type {string[]} */
    const texts = [];
    const send = () => {
      batch = undefined;
      return post("/markdown", texts).catch(() => undefined);
    };
    batch = { texts, reply: new Promise((resolve) => setTimeout(resolve, 20)).then(send) };
  }
  const index = batch.texts.push(text.toWellFormed()) - 1;
  return (await batch.reply)?.trees[index];
}

/**
 * @param {string} path
 * @param {(message: any) => void} onMessage
 * @param {() => void} onLost
 */
export function connect(path, onMessage, onLost) {
  const socket = new WebSocket(`ws://${location.host}${path}`, ["dsh-acp", token()]);
  const opened = new Promise((resolve) => (socket.onopen = resolve));
  socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
  socket.onclose = onLost;
  return {
    /** @param {object} message */
    send: (message) => opened.then(() => socket.send(JSON.stringify(message))),
    close() {
      socket.onmessage = socket.onclose = null;
      opened.then(() => socket.close());
    },
  };
}
