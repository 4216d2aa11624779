// @ts-check
// A patch in git's format, drawn with line numbers.

import { h } from "./dom.js";

/** @type {Record<string, string>} */
const MARKS = { "+": "added", "-": "removed", " ": "same" };

/**
 * @param {string} patch
 * @param {string} [cwd] Paths inside it are shown relative to it. Without it, the patch is git's own,
 *   whose paths begin with `a/` and `b/`.
 */
export function patchView(patch, cwd = "a") {
  // Only a line feed ends a line here, and `^` would match after a carriage return too.
  const files = `\n${patch}`.split("\ndiff --git ").slice(1);
  return h(
    ".patch",
    files.map((file) => fileRows(file.split("\n"), cwd)),
  );
}

/**
 * @param {string[]} lines
 * @param {string} cwd
 */
function fileRows([names, ...lines], cwd) {
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const body = firstHunk < 0 ? [] : lines.slice(firstHunk);
  const changed = body.filter((line) => /^[+-]/.test(line));
  const endingsDiffer = new Set(changed.map((line) => line.endsWith("\r"))).size > 1;
  const fate = lines[0]?.match(/^(new|deleted) file mode/)?.[1].replace("new", "created");
  const rows = [h(".file", fileName(names, lines, cwd), fate && h("span.ending", fate))];
  let [oldLine, newLine] = [0, 0];
  for (const [index, line] of body.entries()) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    const sign = line[0];
    if (hunk) {
      if (index) rows.push(h(".gap", "⋯"));
      [oldLine, newLine] = [Number(hunk[1]), Number(hunk[2])];
    } else if (sign in MARKS) {
      const number = h("span.number", `${sign === "-" ? oldLine : newLine}`);
      let ending = endingsDiffer && sign !== " " && (line.endsWith("\r") ? "CRLF" : "LF");
      if (body[index + 1]?.startsWith("\\")) ending = "No newline at the end";
      const bom = line[1] === "\ufeff" && h("span.ending", "BOM");
      const content = line.slice(1).replace(/\r$/, "");
      const text = h("span", content, bom, ending && h("span.ending", ending));
      rows.push(h(`.line.${MARKS[sign]}`, number, h("span.sign", sign), text));
      if (sign !== "+") oldLine++;
      if (sign !== "-") newLine++;
    }
  }
  return rows;
}

/**
 * @param {string} names The old path and the new one, which are the same unless the file moved.
 * @param {string[]} lines
 * @param {string} cwd
 */
function fileName(names, lines, cwd) {
  const moved = lines.slice(0, 2).flatMap((line) => line.match(/^rename \w+ (.*)/)?.[1] ?? []);
  const paths = moved.length ? moved : [names.slice(0, names.length / 2)];
  return paths
    .map((path) => (path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path))
    .join(" → ");
}
