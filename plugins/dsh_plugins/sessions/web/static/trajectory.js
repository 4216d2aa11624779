// The Trajectory view: totals, the tree of a session on a timeline, and the selected row's details.

import { fill, h, oncePerFrame } from "./dom.js";
import { count, dollars, duration, percent, plural } from "./format.js";
import { Inspector } from "./inspector.js";
import { cells, columns } from "./rows.js";
import { PHASES, Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

export class Trajectory {
  #timeline = new Timeline();
  #isDrawn = false;
  #totals = h(".totals");
  #warning = h(".notice", { role: "alert", "data-severity": "warning", hidden: true });
  #inspector = new Inspector(this.#timeline, () => this.#closeInspector());
  #tree = new Tree(
    this.#timeline.root,
    (node, level) => cells(node, level, this.#timeline.now),
    (node, isChosen) => (isChosen || !this.#inspector.element.hidden) && this.#inspector.show(node),
  );
  #drawSoon = oncePerFrame(() => this.#draw());
  element = h(
    ".trajectory",
    { onkeydown: ({ key }) => key === "Escape" && this.#closeInspector() },
    this.#warning,
    this.#totals,
    h(".split", h(".table", columns(), this.#tree.element), this.#inspector.element),
  );

  get title() {
    return this.#timeline.title;
  }

  focus() {
    this.#tree.element.focus();
  }

  feed(batches) {
    for (const batch of batches) this.#timeline.feed(batch);
    this.#drawSoon();
  }

  warn(text) {
    if (this.#warning.hidden) fill(this.#warning, text).hidden = false;
  }

  #closeInspector() {
    this.#inspector.element.hidden = true;
    this.focus();
  }

  #draw() {
    const turns = this.#timeline.root.children.filter(({ kind }) => kind === "turn");
    // Turns have the numbers that `/rewind` and `/fork` take.
    let number = 0;
    for (const turn of turns) {
      turn.hasSteps = turn.children.some(({ kind }) => kind === "step");
      turn.number = turn.hasSteps && !turn.undone && ++number;
    }
    this.#drawTotals(turns, number);
    this.#tree.refresh({ follow: this.#isDrawn || turns.at(-1)?.end === undefined });
    this.#inspector.refresh();
    this.#isDrawn = true;
  }

  #drawTotals(turns, standing) {
    const { root, now } = this.#timeline;
    const { input, cached, output, cost } = root.usage;
    const steps = turns.flatMap(({ children }) => children.filter(({ kind }) => kind === "step"));
    const times = this.#timeline.phaseTimes(steps);
    const worked = turns.reduce((sum, { start, end = now }) => sum + end - start, 0);
    const total = (name, value, note) =>
      h(".total", h("span.quiet", name), h("strong", value), h("span.quiet", note));
    const phases = Object.keys(PHASES);
    const share = (phase) => h(`i.${phase}`, { style: { flexGrow: times[phase] } });
    const key = (phase) =>
      h("span", h(`i.${phase}`), PHASES[phase], h("b", duration(times[phase])));
    fill(
      this.#totals,
      total(
        "Time",
        duration(worked),
        `${plural(standing, "turn")}, ${plural(steps.length, "step")}`,
      ),
      total("Tokens", count(input + output), `${count(input)} in, ${count(output)} out`),
      total("Cache hits", percent(cached, input), `${count(cached)} tokens`),
      total("Cost", dollars(cost), cost == null ? "price unknown" : "US dollars"),
      h(
        ".phases",
        h(".shares", phases.filter((p) => times[p]).map(share)),
        h(".legend", phases.map(key)),
      ),
    );
  }
}
