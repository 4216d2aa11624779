// The Markdown that models write, as DOM nodes. HTML stays text, and an image is only a link.

import { h } from "./dom.js";

const MAX_NESTING = 12;
const FENCE = /^ {0,3}(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) /;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
// Each span is bounded, so an opening mark that is never closed costs little.
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,9})(?!`)(?<code>.{1,2000}?)(?<!`)\k<ticks>(?!`)/,
    /\*\*(?<strong>\S.{0,1000}?)\*\*(?!\*)/,
    /~~(?<del>\S.{0,1000}?)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_].{0,1000}?)(?<!\s)\k<mark>(?![\w*])/,
    /!?\[(?<label>[^[\]]{0,500})\]\((?<target>[^\s()]{1,2000})\)/,
    /(?<url>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)'"])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

export function markdown(text) {
  return h(".markdown", blocks(text.split(/\r?\n/), 0));
}

/** A call's title, in which only code is marked. A command's title is the command itself. */
export function callTitle(title, kind) {
  if (kind === "execute") return h("code", title);
  return title.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? h("code", piece) : piece));
}

function blocks(lines, depth) {
  if (depth > MAX_NESTING) return [h("p", lines.join("\n"))];
  const nodes = [];
  let at = 0;
  const take = (belongs) => {
    const from = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(from, at);
  };
  const atTable = () => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");
  const isProse = (line) =>
    line.trim() && !atTable() && ![FENCE, HEADING, RULE, QUOTE, ITEM].some((p) => p.test(line));

  while (at < lines.length) {
    const line = lines[at];
    let found;
    if ((found = line.match(FENCE))) {
      const closing = new RegExp(`^ {0,3}${found[1][0]}{${found[1].length},} *$`);
      at++;
      nodes.push(h("pre", take((next) => !closing.test(next)).join("\n")));
      at++;
    } else if ((found = line.match(HEADING))) {
      nodes.push(h(`h${Math.min(found[1].length + 2, 6)}`, spans(found[2])));
      at++;
    } else if (RULE.test(line)) {
      nodes.push(h("hr"));
      at++;
    } else if (QUOTE.test(line)) {
      const quoted = take((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
      nodes.push(h("blockquote", blocks(quoted, depth + 1)));
    } else if ((found = line.match(ITEM))) {
      const [marker, start] = found;
      const tag = start ? "ol" : "ul";
      if (nodes.at(-1)?.localName !== tag) nodes.push(h(tag, { start }));
      const indent = new RegExp(`^ {2,${marker.length}}`);
      at++;
      const rest = take((next) => !next.trim() || indent.test(next));
      const item = [line.slice(marker.length), ...rest.map((next) => next.replace(indent, ""))];
      nodes.at(-1).append(h("li", blocks(item, depth + 1)));
    } else if (atTable()) {
      at += 2;
      const rows = take((next) => next.includes("|")).map((next) => tableRow(next, "td"));
      nodes.push(h("table", tableRow(line, "th"), rows));
    } else if (line.trim()) {
      nodes.push(h("p", spans(take(isProse).join("\n"))));
    } else {
      at++;
    }
  }
  return nodes;
}

function tableRow(line, tag) {
  const cells = line
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/);
  return h(
    "tr",
    cells.map((cell) => h(tag, spans(cell.trim()))),
  );
}

function spans(text) {
  const nodes = [];
  let at = 0;
  for (const found of text.matchAll(SPAN)) {
    nodes.push(text.slice(at, found.index), span(found[0], found.groups));
    at = found.index + found[0].length;
  }
  return [...nodes, text.slice(at)];
}

function span(source, { escaped, code, strong, del, em, label, url, target = url }) {
  if (escaped) return escaped;
  if (code) return h("code", code.replace(/^ (.*) $/, "$1"));
  if (!target) return h(strong ? "strong" : del ? "del" : "em", spans(strong ?? del ?? em));
  if (!/^https?:\/\//.test(target)) return source;
  const link = { href: target, title: target, target: "_blank", rel: "noreferrer" };
  return h("a", link, label || target);
}
