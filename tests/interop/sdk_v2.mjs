// Drives the agent with the official TypeScript SDK over version 2, and prints what happened.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream } from "@agentclientprotocol/sdk/experimental/v2";

const [command, ...args] = process.argv.slice(2);
const cwd = process.cwd();
const report = { asked: [], stops: [], replayed: [] };

async function withAgent(onUpdate, work) {
  const agent = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  await client()
    .onRequest("session/request_permission", ({ params }) => {
      report.asked.push(params.title);
      return { outcome: { outcome: "selected", optionId: "allow_once" } };
    })
    .onNotification("session/update", ({ params }) => onUpdate(params.update))
    .connectWith(ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (peer) => {
      await peer.request("initialize", { protocolVersion: 2, info: { name: "sdk", version: "1" } });
      await work(peer);
    });
  agent.kill("SIGKILL");
  await once(agent, "exit");
}

let awaited = () => {};

async function turn(peer, sessionId, text, meanwhile = async () => {}) {
  const ended = new Promise((resolve) => {
    awaited = (update) => (update.stopReason ? resolve(update) : meanwhile(update));
  });
  await peer.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  report.stops.push((await ended).stopReason);
  awaited = () => {};
}

let sessionId;
await withAgent(
  (update) => awaited(update),
  async (peer) => {
    ({ sessionId } = await peer.request("session/new", { cwd }));
    await turn(peer, sessionId, "Write it");
    await turn(peer, sessionId, "Ramble", async (update) => {
      if (update.sessionUpdate === "agent_message_chunk") await peer.notify("session/cancel", { sessionId });
    });
  },
);
await withAgent(
  (update) => {
    if (update.sessionUpdate === "user_message") report.replayed.push(update.content[0].text);
    awaited(update);
  },
  async (peer) => {
    await peer.request("session/resume", { sessionId, cwd, replayFrom: { type: "start" } });
    await turn(peer, sessionId, "Go on");
  },
);
console.log(JSON.stringify(report));
