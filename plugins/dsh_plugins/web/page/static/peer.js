// The client's end of JSON-RPC, on a WebSocket.

import { connect } from "./server.js";

export class Peer {
  #awaited = new Map();
  #lastId = 0;
  #socket;

  /** `methods` answer the agent's requests and notifications, by name. */
  constructor(methods, onLost) {
    const receive = (message) =>
      message.method ? this.#serve(methods[message.method], message) : this.#settle(message);
    this.#socket = connect("/acp", receive, onLost);
  }

  request(method, params) {
    this.#send({ id: ++this.#lastId, method, params });
    return new Promise((resolve, reject) => this.#awaited.set(this.#lastId, { resolve, reject }));
  }

  notify(method, params) {
    this.#send({ method, params });
  }

  close() {
    this.#socket.close();
    for (const { reject } of this.#awaited.values()) reject(new Error("The connection is closed."));
    this.#awaited.clear();
  }

  async #serve(handler, { id, method, params }) {
    const outcome = handler
      ? { result: await handler(params) }
      : { error: { code: -32601, message: `There is no method ${method}.` } };
    if (id !== undefined) this.#send({ id, ...outcome });
  }

  #settle({ id, result, error }) {
    const waiting = this.#awaited.get(id);
    this.#awaited.delete(id);
    if (error) waiting?.reject(new Error(error.message));
    else waiting?.resolve(result);
  }

  #send(message) {
    this.#socket.send({ jsonrpc: "2.0", ...message });
  }
}
