// What the model was sent in one request: the system prompt, the tools and every message.

import { disclosure, download, h } from "./dom.js";
import { firstLine, plural } from "./format.js";
import { textOf } from "./timeline.js";

export const json = (value) => h("pre", JSON.stringify(value, null, 2));

export function requestView(attempt, images) {
  const { model, thinking, prefix, history, length, kept, verified, hash } = attempt;
  const { system = "", tools = [] } = prefix;
  const messages = history.slice(0, length);
  const heading = (name, note) => [h("strong", name), h("span.quiet", note)];
  const tool = ({ name, description, parameters }) =>
    disclosure(heading(name, firstLine(description)), () => [
      h("pre", description),
      json(parameters),
    ]);
  const message = (open) => (sent) =>
    disclosure(heading(roleOf(sent), previewOf(sent)), () => messageView(sent, images), open);
  const save = () => {
    const text = JSON.stringify({ model, thinking, system, tools, messages }, null, 2);
    download(`request-${hash.slice(0, 8)}.json`, text, "application/json");
  };
  return h(
    ".request",
    h(
      ".verdict",
      h(
        "span.status",
        { "data-status": verified ? "completed" : "failed", title: hash },
        verified ? "Matches the logged hash" : "Differs from the logged hash",
      ),
      h("button", { onclick: save }, "Save JSON"),
    ),
    disclosure(heading("System prompt", plural(system.length, "character")), () =>
      h("pre", system),
    ),
    disclosure(heading("Tools", plural(tools.length, "definition")), () => tools.map(tool)),
    kept > 0 &&
      disclosure(heading(plural(kept, "earlier message"), "as in the last request"), () =>
        messages.slice(0, kept).map(message(false)),
      ),
    messages.slice(kept).map(message(length - kept <= 20)),
  );
}

function roleOf({ type, source, failed }) {
  if (type === "tool") return failed ? "Tool error" : "Tool result";
  return type === "assistant" ? "Assistant" : source ? `Reminder: ${source}` : "User";
}

function previewOf({ content, text, calls = [], source }) {
  if (source) return "";
  return firstLine(content ? textOf(content) : text || calls.map(({ name }) => name).join(", "));
}

function messageView({ content = [], reasoning, text, calls = [], payload }, images) {
  const part = ({ type, text, blob, media_type }) => {
    if (type === "text") return h("pre", text);
    const src = images.has(blob) && `data:${media_type};base64,${images.get(blob)}`;
    return h("img", { src, alt: `The image ${blob}` });
  };
  return [
    content.map(part),
    reasoning && h("pre.quiet", reasoning),
    text && h("pre", text),
    calls.map((call) => h("pre", h("strong", call.name), ` ${call.arguments}`)),
    payload && disclosure("The provider's own payload", () => json(payload)),
  ];
}
