// The page of `dsh-acp sessions export`: a Trajectory of the log that is in the same file.

import { h } from "./dom.js";
import { Trajectory } from "./trajectory.js";

const exported = new Trajectory();
exported.feed(JSON.parse(document.getElementById("log").textContent));
document.title = exported.title;
document.body.append(h("main", h("header", h("h1", exported.title)), h(".view", exported.element)));
