// Where the user types: the prompt, slash commands, the pickers, and Send or Stop.

import { fill, h } from "./dom.js";
import { count, dollars } from "./format.js";

export class Composer {
  commands = [];
  #matches = [];
  #chosen = 0;
  #actions;
  #menu = h("ul.menu", { id: "commands", role: "listbox", "aria-label": "Commands" });
  #pickers = h(".pickers");
  #usage = h("span.quiet");
  #stop = h(
    "button",
    { type: "button", hidden: true, onclick: () => this.#actions.stop() },
    "Stop",
  );
  #input = h("textarea", {
    rows: 2,
    placeholder: "Ask for a change, or type / for commands",
    "aria-label": "Prompt",
    "aria-controls": "commands",
    oninput: () => this.#suggest(0),
    onkeydown: (event) => this.#press(event),
  });
  element = h(
    ".composer",
    this.#menu,
    this.#input,
    h(
      ".controls",
      this.#pickers,
      this.#usage,
      this.#stop,
      h("button.primary", { onclick: () => this.#send() }, "Send"),
    ),
  );

  /** `actions` has `send(text)`, which says whether it was taken, `stop()` and `pick(id, value)`. */
  constructor(actions) {
    this.#actions = actions;
  }

  focus() {
    this.#input.focus();
  }

  get hasDraft() {
    return Boolean(this.#input.value.trim());
  }

  showBusy(busy) {
    if (!busy && document.activeElement === this.#stop) this.focus();
    this.#stop.hidden = !busy;
  }

  showUsage({ used, size, cost }) {
    fill(this.#usage, `${count(used)} / ${count(size)}`, cost && ` · ${dollars(cost.amount)}`);
  }

  showOptions(options) {
    const focused = this.#pickers.querySelector(":focus")?.name;
    const picker = ({ configId, name, currentValue, options }) => {
      const onchange = ({ target }) => this.#actions.pick(configId, target.value);
      const choice = ({ value, name, description }) =>
        h("option", { value, title: description, selected: value === currentValue }, name);
      const attributes = { name: configId, title: name, "aria-label": name, onchange };
      return h("select", attributes, options.map(choice));
    };
    fill(this.#pickers, options.map(picker));
    [...this.#pickers.children].find(({ name }) => name === focused)?.focus();
  }

  async #send() {
    const text = this.#input.value;
    if (!text.trim()) return;
    this.#write("");
    if (!(await this.#actions.send(text))) this.#write(text + this.#input.value);
  }

  #write(text) {
    this.#input.value = text;
    this.#suggest(0);
    this.focus();
  }

  #press(event) {
    const { key, shiftKey, isComposing } = event;
    const command = this.#matches[this.#chosen];
    const isTyped = this.#input.value === `/${command?.name}`;
    if (isComposing || shiftKey) return;
    if (command && key === "ArrowDown") this.#suggest(this.#chosen + 1);
    else if (command && key === "ArrowUp") this.#suggest(this.#chosen + this.#matches.length - 1);
    else if (command && key === "Escape") this.#offer([]);
    else if (command && (key === "Tab" || (key === "Enter" && !isTyped))) this.#complete(command);
    else if (key === "Enter") this.#send();
    else if (key === "Escape" && !this.#stop.hidden) this.#actions.stop();
    else return;
    event.preventDefault();
  }

  #complete({ name }) {
    this.#write(`/${name} `);
  }

  #suggest(index) {
    const typed = this.#input.value;
    const matches = this.commands.filter(({ name }) => typed && `/${name}`.startsWith(typed));
    this.#offer(
      matches.sort((a, b) => a.name.localeCompare(b.name)),
      index % matches.length,
    );
  }

  #offer(matches, chosen) {
    [this.#matches, this.#chosen] = [matches, chosen];
    const entry = (command, index) =>
      h(
        "li",
        {
          id: `command-${index}`,
          role: "option",
          "aria-selected": `${index === chosen}`,
          onclick: () => this.#complete(command),
        },
        h("code", `/${command.name}`),
        h("span", command.description),
        command.input && h("span.hint.quiet", command.input.hint),
      );
    const current = fill(this.#menu, matches.map(entry)).children[chosen];
    current?.scrollIntoView({ block: "nearest" });
    this.#input.setAttribute("aria-activedescendant", current?.id ?? "");
  }
}
