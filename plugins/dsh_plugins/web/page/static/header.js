// @ts-check
// What stands above a session, on the page and in an export.

import { h } from "./dom.js";

/** @typedef {{ id?: string, title?: string, cwd?: string, created?: number }} Heading */

/** @param {Heading} session */
export function headingView({ id, title, cwd, created }) {
  const date = created && new Date(created);
  const began = date && date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const facts = [began, cwd, id].map((fact) => fact && h("span", { title: fact }, fact));
  return h(".heading", h("h1", title), h("p.about", facts));
}
