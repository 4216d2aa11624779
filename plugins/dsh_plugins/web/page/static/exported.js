// @ts-check
// The page of `dsh-acp sessions export`: a Trajectory of the log that is in the same file.

import { h } from "./dom.js";
import { headingView } from "./header.js";
import { useParser } from "./markdown.js";
import { Trajectory } from "./trajectory.js";

/** @param {string} id */
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "");

/** @type {Map<string, import("./markdown.js").MarkdownNode[]>} */
const parsedTexts = new Map(embedded("markdown"));
useParser(async (text) => parsedTexts.get(text));

const exported = new Trajectory();
exported.feed(embedded("log"));
document.title = exported.session.title;
document.body.append(
  h("main", h("header", headingView(exported.session)), h(".view", exported.element)),
);
