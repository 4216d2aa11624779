// What the agent asks the user. Each gives an element, and calls `answer` with the ACP response.

import { h } from "./dom.js";
import { markdown } from "./markdown.js";

export const DISMISSED_PERMISSION = { outcome: { outcome: "cancelled" } };
export const DISMISSED_FORM = { action: "cancel" };

export function permission({ title, description, options }, answer) {
  const button = ({ optionId, name }, index) => {
    const onclick = () => answer({ outcome: { outcome: "selected", optionId } });
    return h(index ? "button" : "button.primary", { onclick }, name);
  };
  return h(
    ".question",
    { role: "group", "aria-label": `Approve: ${title}`, tabindex: -1 },
    description && markdown(description),
    h(".buttons", options.map(button)),
  );
}

export function form({ message, requestedSchema }, answer) {
  const fields = Object.entries(requestedSchema.properties);
  const onsubmit = (event) => {
    event.preventDefault();
    const filled = new FormData(event.target);
    const value = (name, { type }) => (type === "array" ? filled.getAll(name) : filled.get(name));
    const content = fields.map(([name, schema]) => [name, value(name, schema) ?? ""]);
    answer({ action: "accept", content: Object.fromEntries(content) });
  };
  return h(
    "form.question",
    { onsubmit, "aria-label": message, tabindex: -1 },
    fields.map(([name, schema]) => field(name, schema)),
    h(
      ".buttons",
      h("button.primary", "Answer"),
      h("button", { type: "button", onclick: () => answer({ action: "decline" }) }, "Skip"),
    ),
  );
}

function field(name, { title, oneOf, items }) {
  const choices = oneOf ?? items?.anyOf;
  if (!choices) return h("label.field", title, h("input", { name, type: "text" }));
  const choice = ({ const: value, title, description }) =>
    h(
      "label",
      h("input", { name, value, type: oneOf ? "radio" : "checkbox" }),
      title,
      description && h("span.quiet", description),
    );
  return h("fieldset", h("legend", title), choices.map(choice));
}
