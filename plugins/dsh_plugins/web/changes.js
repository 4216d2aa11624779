// @ts-check
// The Changes panel: the thread's own hunks, the verdict of its checks, and Commit.

import { fill, h } from "/static/dom.js";
import { firstLine, plural } from "/static/format.js";
import { markdown } from "/static/markdown.js";
import { Drawn, arrange } from "/static/place.js";

/**
 * @typedef {{ line: number, old: string[], new: string[], more: number }} Lines
 * @typedef {Lines & { prompts: string[], shared: boolean }} Hunk
 * @typedef {{ path: string, remark: string, prompts: string[], hunks: Hunk[] }} File
 * @typedef {{ files: File[], more: number, verdict: string }} Changes
 */

/** @param {import("/static/parts.js").Page} page */
export default function (page) {
  page.panel("Changes", ({ data, send, onChange }) => {
    const [summary, verdict, list] = [h("strong"), h("div"), h(".stack")];
    const [files, verdicts] = [new Drawn(), new Drawn()];
    const stale = h(".notice", { "data-severity": "warning", hidden: true });
    /** @type {(label: string, work: () => unknown) => HTMLButtonElement} */
    const button = (label, work) =>
      h(
        "button",
        { onclick: (/** @type {MouseEvent} */ { detail }) => detail > 1 || work() },
        label,
      );
    const commit = button("Commit", () => send("/commit"));

    const refresh = async () => {
      /** @type {Changes} */
      const changes = await data("changes");
      const changed = changes.files.length + changes.more;
      fill(summary, changed ? `${plural(changed, "file")} changed` : "No changes");
      commit.hidden = !changed;
      arrange(verdict, changes.verdict ? verdicts.all([changes.verdict], markdown) : []);
      const rest = changes.more && h("p.quiet", `\`/diff\` lists the other ${changes.more}.`);
      arrange(list, [...files.all(changes.files, fileView), rest]);
      return changes.files;
    };

    /** A line number may have come to mean another hunk since the panel was drawn. */
    const takeBack = async (/** @type {File} */ file, /** @type {string} */ place) => {
      const now = (await refresh()).find(({ path }) => path === file.path);
      stale.hidden = JSON.stringify(now) === JSON.stringify(file);
      if (stale.hidden) await send(`/undo "${file.path}"${place}`);
      else
        fill(stale, `${file.path} has changed, so nothing was taken back. This is how it is now.`);
    };

    /** @param {File} file */
    const fileView = (file) => {
      const hunkView = (/** @type {Hunk} */ hunk) => [
        h(
          ".bar.gap",
          promptsView(hunk.prompts),
          hunk.shared
            ? "Others changed it too"
            : button("Take back", () => takeBack(file, `:${hunk.line}`)),
        ),
        linesView(hunk),
      ];
      return h(
        "section.patch",
        { "aria-label": file.path },
        h(
          ".bar.file",
          h("span", h("strong", file.path), file.remark && h("span.ending", file.remark)),
          button("Take back the file", () => takeBack(file, "")),
        ),
        file.hunks.length ? file.hunks.map(hunkView) : h(".bar.gap", promptsView(file.prompts)),
      );
    };

    onChange(refresh);
    const check = button("Check", () => send("/check"));
    return h(".stack.changes-panel", h(".bar", summary, check, commit), verdict, stale, list);
  });
}

/** @param {string[]} prompts */
function promptsView(prompts) {
  const text = prompts.map((prompt) => `“${firstLine(prompt)}”`).join(", then ");
  return h("span.label", { title: prompts.join("\n\n") }, text);
}

/** @param {Lines} hunk */
function linesView({ line, old, new: added, more }) {
  /** @type {(kind: string, number: string, sign: string, text: string) => HTMLElement} */
  const row = (kind, number, sign, text) =>
    h(`.line.${kind}`, h("span.number", number), h("span.sign", sign), h("span", text));
  return [
    old.map((text) => row("removed", "", "-", text)),
    added.map((text, index) => row("added", `${line + index}`, "+", text)),
    more && h(".gap", `${plural(more, "more line")}`),
  ];
}
