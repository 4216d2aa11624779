// @ts-check
// The Compare panel: the attempts of a rerun side by side, with their diffs and Trajectories.

import { h } from "/static/dom.js";
import { follow } from "/static/follower.js";
import { count, dollars, duration, plural } from "/static/format.js";
import { markdown, withCode } from "/static/markdown.js";
import { patchView } from "/static/patch.js";
import { Drawn, arrange } from "/static/place.js";
import { Trajectory } from "/static/trajectory.js";

/**
 * @typedef {{ model: string, preset: string, run?: number }} Choice
 * @typedef {{ id: string, choice: Choice, doubts: string[], score: any, patch: string }} Result
 * @typedef {Result & { isCut: boolean, isRunning: boolean }} Attempt
 */

/** @type {Record<string, string>} */
const COLOURS = { passed: "completed", failed: "failed" };

/** @param {import("/static/parts.js").Page} page */
export default function (page) {
  page.panel("Compare", ({ session, data, onChange, signal }) => {
    const command = `dsh-acp sessions rerun ${session.id ?? "ID"} --model A --model B`;
    const none = h("p.quiet", withCode(`This thread has not been rerun. Try \`${command}\`.`));
    const [columns, drawn] = [h(".compare"), new Drawn()];
    /** @type {Map<string, HTMLElement>} */
    const trajectories = new Map();
    const trajectoryOf = (/** @type {string} */ id) => {
      const element = trajectories.get(id) ?? trajectoryView(id, signal);
      trajectories.set(id, element);
      return element;
    };
    onChange(async () => {
      /** @type {Attempt[]} */
      const attempts = await data("attempts");
      const views = drawn.all(attempts, (each) => attemptView(each, trajectoryOf(each.id)));
      arrange(columns, views.length ? views : [none]);
    }, 3);
    return columns;
  });
}

/**
 * @param {Attempt} attempt
 * @param {HTMLElement} trajectory
 */
function attemptView({ id, choice, doubts, score, patch, isCut, isRunning }, trajectory) {
  const name = `${choice.model}, ${choice.preset}${choice.run ? `, run ${choice.run}` : ""}`;
  const verdict = score?.check ? `Checks ${score.check}` : "No checks";
  const state = score ? verdict : isRunning ? "Running" : "Killed";
  return h(
    "section.stack",
    { "aria-label": name },
    h(
      ".bar",
      h("strong", h("a", { href: `#/${id}/trajectory` }, name)),
      h("span.status", { "data-status": COLOURS[score?.check] }, state),
    ),
    doubts.map((doubt) => h(".notice", { "data-severity": "warning" }, markdown(doubt))),
    score && scoreView(score),
    trajectory,
    patch && patchView(patch),
    isCut && h("p.quiet", "The rest of this diff is too long to show."),
  );
}

/** @param {Record<string, any>} score A figure that is zero is left out of it. */
function scoreView({ reason, files = 0, added = 0, removed = 0, steps = 0, ...rest }) {
  const facts = {
    Ended: reason.replace("_", " "),
    Changed: plural(files, "file"),
    Lines: `+${added} −${removed}`,
    Steps: `${steps}`,
    Refused: `${rest.refusals ?? 0}`,
    Tokens: count(rest.tokens ?? 0),
    Cost: dollars(rest.cost),
    Time: duration((rest.seconds ?? 0) * 1000),
  };
  return h(
    "dl.facts",
    Object.entries(facts).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
function trajectoryView(id, signal) {
  const trajectory = new Trajectory();
  signal.addEventListener("abort", follow(id, trajectory));
  return trajectory.element;
}
