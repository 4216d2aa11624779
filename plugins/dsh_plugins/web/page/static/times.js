// @ts-check
// Where the time of a turn, a step or a call went. Its phases always add up to the whole.

/** @typedef {import("./timeline.js").TimelineNode} Timed */

export const PHASES = {
  waiting: "Waiting",
  streaming: "Streaming",
  retrying: "Retrying",
  tools: "Tools",
  approval: "Approval",
  other: "Other",
};

/**
 * @param {Timed} node
 * @returns {Timed}
 */
export function turnOf(node) {
  return node.parent?.parent ? turnOf(node.parent) : node;
}

/**
 * When a node ended, or how far it has come.
 * @param {Timed} node
 * @param {number | undefined} now Undefined unless the agent is known to be alive.
 */
export function endOf(node, now) {
  const turn = turnOf(node);
  const lastSign = Math.max(node.start, turn.alive ?? turn.start);
  // The end of an interrupted turn is logged when the session is next opened, maybe days later.
  if (turn.reason === "interrupted") return Math.min(node.end ?? lastSign, lastSign);
  return node.end ?? Math.max(lastSign, turn.end ?? now ?? 0);
}

/**
 * The stretches of a node's time in which a question was open, at any depth. None overlaps another.
 * @param {Timed} node
 * @param {number | undefined} now
 */
export function approvalsOf(node, now) {
  const limit = endOf(node, now);
  const stretches = [];
  let reached = node.start;
  for (const wait of waitsIn(node).sort((a, b) => a.start - b.start)) {
    const start = Math.max(wait.start, reached);
    const end = Math.min(wait.end ?? limit, limit);
    if (end < start) continue;
    stretches.push({ phase: "approval", start, end });
    reached = end;
  }
  return stretches;
}

/**
 * @param {Timed} node
 * @returns {import("./timeline.js").Span[]}
 */
export function waitsIn(node) {
  return [...(node.waits ?? []), ...node.children.flatMap(waitsIn)];
}

/**
 * @param {Timed[]} nodes
 * @param {number | undefined} now
 */
export function phaseTimes(nodes, now) {
  /** @type {Record<string, number>} */
  const times = Object.fromEntries(Object.keys(PHASES).map((phase) => [phase, 0]));
  /** @type {(phase: string, time: number) => void} */
  const assign = (phase, time) => {
    times[phase] += time;
    times.other -= time;
  };
  for (const node of nodes) {
    const approvals = approvalsOf(node, now);
    times.other += endOf(node, now) - node.start;
    for (const { start, end } of approvals) assign("approval", end - start);
    for (const part of [node, ...node.children.filter(({ kind }) => kind === "step")]) {
      const limit = endOf(part, now);
      for (const { phase, start, end = limit } of part.spans) {
        assign(phase, timeOutside(approvals, start, Math.min(end, limit)));
      }
    }
  }
  return times;
}

/**
 * @param {{ start: number, end: number }[]} stretches
 * @param {number} from
 * @param {number} to
 */
function timeOutside(stretches, from, to) {
  let time = Math.max(0, to - from);
  for (const { start, end } of stretches) {
    time -= Math.max(0, Math.min(end, to) - Math.max(start, from));
  }
  return time;
}
