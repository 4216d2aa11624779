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
/** @type {Record<string, string>} */
const FORMATS = { email: "email", uri: "url", date: "date", "date-time": "datetime-local" };

/**
 * @param {{ message: string, requestedSchema: Schema }} asked
 * @param {(response: object) => void} answer
 */
export function form({ message, requestedSchema: { properties, required = [] } }, answer) {
  const fields = Object.entries(properties);
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const filled = new FormData(element);
    const content = fields.map(([name, schema]) => [name, valueOf(filled.getAll(name), schema)]);
    answer({ action: "accept", content: Object.fromEntries(content) });
  };
  const element = h(
    "form.question",
    { onsubmit, onkeydown: keepOpen, oninput: keepOneAnswer, "aria-label": message },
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
 * Enter in a field would send a form that is half filled in, and Escape would stop the turn.
 * @param {KeyboardEvent} event
 */
function keepOpen(event) {
  const isInField = event.target instanceof HTMLInputElement;
  if (event.key === "Escape" || (event.key === "Enter" && isInField)) event.preventDefault();
}

/**
 * A question with one answer has options, and a field `NAME_other`. Using either clears the other.
 * @param {InputEvent} event
 */
function keepOneAnswer({ target }) {
  if (!(target instanceof HTMLInputElement) || !target.value) return;
  for (const other of target.form?.querySelectorAll("input") ?? []) {
    if (target.type === "radio" && other.name === `${target.name}_other`) other.value = "";
    if (other.type === "radio" && target.name === `${other.name}_other`) other.checked = false;
  }
}

/**
 * Undefined for a field that was left empty, which JSON then leaves out.
 * @param {FormDataEntryValue[]} entries
 * @param {Field} schema
 */
function valueOf(entries, { type, format }) {
  if (type === "array") return entries;
  if (type === "boolean") return entries.length > 0;
  if (!entries[0]) return undefined;
  if (format === "date-time") return new Date(String(entries[0])).toISOString();
  return type === "string" ? entries[0] : Number(entries[0]);
}

/**
 * @param {string} name
 * @param {Field} schema
 * @param {boolean} required
 */
function field(name, schema, required) {
  const isNeeded = required || schema.minItems > 0;
  const mark = isNeeded && schema.type !== "boolean" && h("span.required", "required");
  const heading = [label(schema.title ?? name, schema.description), mark];
  const choices = choicesOf(schema.items ?? schema);
  if (!choices) return h("label.field", h("span", heading), input(name, schema, required));
  const kind = schema.type === "array" ? { type: "checkbox" } : { type: "radio", required };
  const options = choices.map(({ const: value, title = value, description }) => {
    const checked = [schema.default].flat().includes(value);
    return h("label", h("input", { name, value, checked, ...kind }), label(title, description));
  });
  const group = h("fieldset", h("legend", heading), options);
  if (schema.type === "array") limitChoices(group, schema);
  return group;
}

/**
 * A browser has no rule for how many boxes are ticked.
 * @param {HTMLFieldSetElement} group
 * @param {Field} schema
 */
function limitChoices(group, { minItems = 0, maxItems = Infinity }) {
  const check = () => {
    const ticked = group.querySelectorAll(":checked").length;
    let problem = "";
    if (ticked < minItems) problem = `Choose at least ${minItems}.`;
    if (ticked > maxItems) problem = `Choose at most ${maxItems}.`;
    group.querySelector("input")?.setCustomValidity(problem);
  };
  group.addEventListener("change", check);
  check();
}

/**
 * @param {string} name
 * @param {Field} schema
 * @param {boolean} required
 */
function input(name, schema, required) {
  const type = INPUT_TYPES[schema.type] ?? FORMATS[schema.format] ?? "text";
  if (type === "checkbox") return h("input", { name, type, checked: schema.default });
  return h("input", {
    name,
    type,
    required,
    value: schema.default,
    min: schema.minimum,
    max: schema.maximum,
    step: schema.type === "number" && "any",
    pattern: schema.pattern && `.*(?:${schema.pattern}).*`, // a schema's is not anchored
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
