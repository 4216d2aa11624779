// @ts-check
// A form, from the flat schema of an elicitation: the agent's own questions, or an MCP server's.

import { h } from "./dom.js";
import { withCode } from "./markdown.js";

/**
 * @typedef {{ const: string, title?: string, description?: string }} Choice
 * @typedef {{ oneOf?: Choice[], anyOf?: Choice[], enum?: string[], enumNames?: string[] }} Choices
 * @typedef {Choices & { type: string, items?: Choices } & Record<string, any>} Field
 * @typedef {{ properties: Record<string, Field>, required?: string[] }} Schema
 */

/** @type {Record<string, string>} */
const INPUT_TYPES = { number: "number", integer: "number", boolean: "checkbox" };

/**
 * @param {{ message: string, requestedSchema: Schema }} asked
 * @param {(response: object) => void} answer
 */
export function form({ message, requestedSchema: { properties, required = [] } }, answer) {
  const fields = Object.entries(properties);
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const filled = new FormData(element);
    const content = fields.map(([name, { type }]) => [name, valueOf(filled.getAll(name), type)]);
    answer({ action: "accept", content: Object.fromEntries(content) });
  };
  const element = h(
    "form.question",
    { onsubmit, "aria-label": message },
    h("p", withCode(message)),
    fields.map(([name, schema]) => field(name, schema, required.includes(name))),
    h(
      ".buttons",
      h("button.primary", "Answer"),
      h("button", { type: "button", onclick: () => answer({ action: "decline" }) }, "Skip"),
    ),
  );
  return element;
}

/**
 * Undefined for a field that was left empty, which JSON then leaves out.
 * @param {FormDataEntryValue[]} entries
 * @param {string} type
 */
function valueOf(entries, type) {
  if (type === "array") return entries;
  if (type === "boolean") return entries.length > 0;
  if (!entries[0]) return undefined;
  return type === "string" ? entries[0] : Number(entries[0]);
}

/**
 * @param {string} name
 * @param {Field} schema
 * @param {boolean} required
 */
function field(name, schema, required) {
  const heading = label(schema.title ?? name, schema.description);
  const choices = choicesOf(schema.items ?? schema);
  if (!choices) return h("label.field", h("span", heading), input(name, schema, required));
  const kind = schema.type === "array" ? { type: "checkbox" } : { type: "radio", required };
  const options = choices.map(({ const: value, title = value, description }) => {
    const checked = [schema.default].flat().includes(value);
    return h("label", h("input", { name, value, checked, ...kind }), label(title, description));
  });
  return h("fieldset", h("legend", heading), options);
}

/**
 * @param {string} name
 * @param {Field} schema
 * @param {boolean} required
 */
function input(name, schema, required) {
  const type = INPUT_TYPES[schema.type] ?? "text";
  if (type === "checkbox") return h("input", { name, type, checked: schema.default });
  return h("input", {
    name,
    type,
    required,
    value: schema.default,
    min: schema.minimum,
    max: schema.maximum,
    step: schema.type === "number" && "any",
    minlength: schema.minLength,
    maxlength: schema.maxLength,
  });
}

/**
 * @param {Choices} schema
 * @returns {Choice[] | undefined}
 */
function choicesOf({ oneOf, anyOf, enum: values, enumNames }) {
  return oneOf ?? anyOf ?? values?.map((value, at) => ({ const: value, title: enumNames?.[at] }));
}

/**
 * @param {string} title
 * @param {string} [description]
 */
function label(title, description) {
  return [h("span", withCode(`${title} `)), description && h("span.quiet", withCode(description))];
}
