// @ts-check
// The Jobs panel: each job's state, output and ports.

import { fill, h } from "/static/dom.js";
import { messageOf } from "/static/format.js";
import { markdown } from "/static/markdown.js";
import { Drawn, arrange, redraw } from "/static/place.js";
import { Terminal } from "/static/terminal.js";

/**
 * @typedef {{ port: number, link: string }} Port
 * @typedef {{ id: number, title: string, state: string, status: string, ports: Port[] }} State
 * @typedef {State & { output: string, size: number }} Job
 */

/** @param {import("/static/parts.js").Page} page */
export default function (page) {
  page.panel("Jobs", (context) => {
    const list = h(".stack");
    const none = h("p.quiet", "This session has started no job.");
    /** @type {Map<number, JobView>} */
    const views = new Map();
    context.onChange(async () => {
      const read = Object.fromEntries([...views].map(([id, view]) => [id, view.read]));
      /** @type {Job[]} */
      const jobs = await context.data("jobs", { read });
      const elements = jobs.map((job) => {
        const view = views.get(job.id) ?? new JobView(context);
        views.set(job.id, view);
        view.show(job);
        return view.element;
      });
      arrange(list, jobs.length ? elements.toReversed() : [none]);
    }, 1);
    return list;
  });
}

class JobView {
  read = 0;
  #context;
  #heading = h(".bar");
  #controls = h(".stack");
  #drawn = new Drawn();
  #terminal = new Terminal();
  element = h("section.stack", this.#heading, this.#controls, this.#terminal.element);

  /** @param {import("/static/slot.js").Context} context */
  constructor(context) {
    this.#context = context;
  }

  /** @param {Job} job */
  show({ id, title, state, status, ports, output, size }) {
    const heading = h(
      "div",
      h("span", h("strong", `Job ${id} `), h("code", title)),
      h("span.status", { "data-status": state }, status),
    );
    redraw(this.#heading, heading);
    const running = state === "running" ? [{ id, ports }] : [];
    arrange(
      this.#controls,
      this.#drawn.all(running, (job) => this.#controlsOf(job)),
    );
    this.#terminal.write(output);
    this.read = size;
  }

  /** @param {{ id: number, ports: Port[] }} job */
  #controlsOf({ id, ports }) {
    const places = ports.map(({ port, link }) =>
      link ? markdown(`<${link}>`) : this.#button(`Open port ${port}`, "forward", { port }),
    );
    return h(".bar", h(".stack", places), this.#button("Stop", "stop", { id }));
  }

  /**
   * A button that gives way to what its route answers.
   * @param {string} label
   * @param {string} route
   * @param {object} asked
   */
  #button(label, route, asked) {
    const onclick = async () => {
      button.disabled = true;
      fill(holder, markdown(await this.#context.data(route, asked).catch(messageOf)));
    };
    const button = h("button", { onclick }, label);
    const holder = h("div", button);
    return holder;
  }
}
