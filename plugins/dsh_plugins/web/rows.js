// @ts-check
// The Plugins panel: each row, what it provides and needs, and why it waits or failed.

import { h } from "/static/dom.js";
import { withCode } from "/static/markdown.js";
import { Drawn, arrange } from "/static/place.js";

/**
 * @typedef {{ service: string, row: string | null, optional: boolean }} Need
 * @typedef {{ id: string, scope: string, state: string, problem: string | null }} Mounted
 * @typedef {Mounted & { provides: string[], needs: Need[], users: string[] }} Row
 */

/** @type {Record<string, string>} */
const COLOURS = { running: "completed", waiting: "pending", failed: "failed" };

/** @param {import("/static/parts.js").Page} page */
export default function (page) {
  page.panel("Plugins", ({ data, onChange }) => {
    /** @type {Row[]} */
    let rows = [];
    const [list, drawn] = [h(".stack"), new Drawn()];
    const draw = () => {
      const words = filter.value.trim().toLowerCase();
      const named = rows.filter(({ id }) => id.toLowerCase() === words);
      const matching = rows.filter((row) =>
        JSON.stringify(Object.values(row)).toLowerCase().includes(words),
      );
      arrange(
        list,
        drawn.all([...new Set([...named, ...matching])], (row) => rowView(row, goTo)),
      );
    };
    const goTo = (/** @type {string} */ id) => {
      filter.value = id;
      draw();
      filter.scrollIntoView({ block: "end" });
    };
    const label = "Find a row or a service";
    const filter = h("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      oninput: draw,
    });
    onChange(async () => {
      rows = await data("rows");
      rows.sort((a, b) => +!a.problem - +!b.problem);
      draw();
    });
    return h(".stack", filter, list);
  });
}

/**
 * @param {Row} row
 * @param {(id: string) => void} goTo
 */
function rowView({ id, scope, state, problem, provides, needs, users }, goTo) {
  /** @type {(row: string | null, text: string) => HTMLElement} */
  const edge = (row, text) =>
    row
      ? h("button.edge", { onclick: () => goTo(row), title: `Go to ${row}` }, text)
      : h("span.edge.unmet", text);
  /** @type {(name: string, items: HTMLElement[]) => unknown} */
  const line = (name, items) => items.length && h(".edges", h("span.quiet", name), items);
  /** @type {(optional: boolean) => HTMLElement[]} */
  const needed = (optional) =>
    needs.filter((need) => need.optional === optional).map((need) => edge(need.row, need.service));
  return h(
    "section.plugin",
    { "aria-label": id },
    h(
      ".bar",
      h("span", h("strong", id), scope === "process" && h("span.quiet", " shared by all sessions")),
      h("span.status", { "data-status": COLOURS[state] }, state),
    ),
    problem && h(".notice", { "data-severity": "error" }, withCode(problem)),
    line(
      "Provides",
      provides.map((service) => h("span.edge", service)),
    ),
    line("Needs", needed(false)),
    line("Wants", needed(true)),
    line(
      "Used by",
      users.map((user) => edge(user, user)),
    ),
  );
}
