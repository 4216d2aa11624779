// Reaching the server, with the token from the printed link.

/** Moves the token out of the address bar, into storage that only this origin can read. */
export function takeToken() {
  const token = location.hash.match(/^#token=([\w-]+)$/)?.[1];
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", "/");
  }
  return Boolean(token);
}

const token = () => localStorage.getItem("token") ?? "none";

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const headers = { Authorization: `Bearer ${token()}` };
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, { headers }).catch(() => {
    throw new Error("The server has stopped. Run `dsh-acp web` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function connect(path, onMessage, onLost) {
  const socket = new WebSocket(`ws://${location.host}${path}`, ["dsh-acp", token()]);
  const opened = new Promise((resolve) => (socket.onopen = resolve));
  socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
  socket.onclose = onLost;
  return {
    send: (message) => opened.then(() => socket.send(JSON.stringify(message))),
    close() {
      socket.onmessage = socket.onclose = null;
      opened.then(() => socket.close());
    },
  };
}
