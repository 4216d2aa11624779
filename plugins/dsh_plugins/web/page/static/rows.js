// One row of the Trajectory: its name, its bar on its turn's timeline, and its figures.

import { h } from "./dom.js";
import { costOf, count, duration, percent } from "./format.js";
import { callTitle } from "./markdown.js";
import { approvalsOf, endOf, turnOf, waitsIn } from "./times.js";

const INDENT = 14;
const ENDINGS = { end_turn: "", cancelled: "stopped", max_turn_requests: "step limit" };

export const columns = () =>
  h(
    ".columns",
    { "aria-hidden": "true" },
    h(".name", "Turns, steps and calls"),
    h(".track", "Timeline of the turn"),
    h(".figure", "Time"),
    ["Input", "Cached", "Output", "Cost"].map((name) => h(".figure.usage", name)),
  );

export function nameOf(node) {
  if (node.kind === "step") return `Step ${node.number}`;
  if (node.kind === "agent") return "Agent";
  if (node.kind !== "turn") return node.call?.name ?? node.tag;
  if (node.number) return `Turn ${node.number}`;
  return node.text.startsWith("/") ? "Command" : "Turn";
}

export function cells(node, level, { now, isAlive }) {
  const { usage, kind } = node;
  const turn = turnOf(node);
  const state = stateOf(node, isAlive);
  const flag = flagOf(node, state);
  const figures = usage?.input
    ? [count(usage.input), percent(usage.cached, usage.input), count(usage.output), costOf(usage)]
    : ["", "", "", ""];
  return [
    h(
      turn.undone && turn.hasSteps ? ".name.undone" : ".name",
      { style: { paddingLeft: `${(level - 1) * INDENT + 6}px` } },
      h("span.twist"),
      h(kind === "call" || kind === "mark" ? "span.tag" : "strong", nameOf(node)),
      h("span.label", node.call ? callTitle(node.label, node.call.kind) : node.label),
      flag && h(node.failed ? "span.flag.bad" : "span.flag", { "data-state": state }, flag),
    ),
    h(".track", bars(node, turn, now)),
    h(".figure", kind !== "mark" && duration(endOf(node, now) - node.start)),
    figures.map((figure) => h(".figure.usage", figure)),
  ];
}

/** What has become of a node whose end is not in the log. */
function stateOf(node, isAlive) {
  // A subagent that was killed with its parent never logs an end.
  if (node.end !== undefined || turnOf(node).reason === "interrupted") return undefined;
  if (isAlive === undefined) return "unfinished";
  if (!isAlive) return "killed";
  return waitsIn(node).some(({ end }) => end === undefined) ? "waiting for you" : "running";
}

function flagOf(node, state) {
  if (node.undone && node.hasSteps) return "rewound";
  if (node.attempts?.some(({ verified }) => !verified)) return "mismatch";
  if (node.end === undefined) return state;
  if (node.attempts?.length > 1) return `${node.attempts.length} attempts`;
  if (node.answer?.startsWith("reject")) return "rejected";
  if (node.result?.stopped) return "stopped";
  if (node.result?.exit_code) return `exit ${node.result.exit_code}`;
  if (node.reason) return ENDINGS[node.reason] ?? node.reason.replace("_", " ");
  return node.failed && "failed";
}

function bars(node, turn, now) {
  const length = Math.max(1, endOf(turn, now) - turn.start);
  const limit = endOf(node, now);
  const share = (time) => Math.min(100, (100 * (Math.min(time, limit) - turn.start)) / length);
  const bar = ({ phase, start, end = limit }) => {
    const style = { left: `${share(start)}%`, width: `${share(end) - share(start)}%` };
    return h(`i.${phase}`, { style });
  };
  if (node.kind === "step" || node.kind === "call") {
    return [...node.spans, ...approvalsOf(node, now)].map(bar);
  }
  return node.kind !== "mark" && bar({ phase: "whole", start: node.start });
}
