// A patch in git's format, drawn with line numbers.

import { h } from "./dom.js";

const MARKS = { "+": "added", "-": "removed", " ": "same" };

/** Paths inside `cwd` are shown relative to it. */
export function patchView(patch, cwd) {
  const rows = [];
  let [inHunk, oldLine, newLine] = [false, 0, 0];
  for (const line of patch.split("\n")) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (line.startsWith("diff --git ")) {
      inHunk = false;
      const twice = line.slice("diff --git ".length);
      const path = twice.slice(0, twice.length / 2);
      rows.push(h(".file", path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path));
    } else if (hunk) {
      if (inHunk) rows.push(h(".gap", "⋯"));
      [inHunk, oldLine, newLine] = [true, Number(hunk[1]), Number(hunk[2])];
    } else if (inHunk && line[0] in MARKS) {
      const number = line[0] === "-" ? oldLine : newLine;
      const margin = [h("span.number", `${number}`), h("span.sign", line[0])];
      rows.push(h(`.line.${MARKS[line[0]]}`, margin, h("span", line.slice(1))));
      if (line[0] !== "+") oldLine++;
      if (line[0] !== "-") newLine++;
    }
  }
  return h(".patch", rows);
}
