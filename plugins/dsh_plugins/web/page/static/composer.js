// Where the user types: the prompt, slash commands, the pickers, and Send or Stop.

import { Attachments } from "./attachments.js";
import { fill, h } from "./dom.js";
import { count, dollars } from "./format.js";
import { withCode } from "./markdown.js";

export class Composer {
  commands = [];
  #matches = [];
  #chosen = 0;
  #actions;
  #draft;
  #attachments;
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
    oninput: () => this.#noteInput(),
    onpaste: (event) => this.#attachments.paste(event),
    onkeydown: (event) => this.#press(event),
    onblur: () => this.#offer([]),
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

  /**
   * @param {import("./draft.js").Draft} draft
   * @param {object} actions
   * @param {(prompt: object[]) => Promise<boolean>} actions.send Says whether it was taken.
   * @param {() => void} actions.stop
   * @param {(id: string, value: string) => void} actions.pick
   */
  constructor(draft, actions) {
    this.#draft = draft;
    this.#actions = actions;
    this.#attachments = new Attachments(draft);
    this.#input.value = draft.text;
    this.#input.before(this.#attachments.element);
  }

  focus() {
    this.#input.focus();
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
    const { text, images } = this.#draft;
    const prompt = text.trim() ? [{ type: "text", text }, ...images] : images;
    if (!prompt.length) return;
    this.#write("", []);
    if (await this.#actions.send(prompt)) return;
    this.#write(text + this.#draft.text, [...images, ...this.#draft.images]);
  }

  #write(text, images = this.#draft.images) {
    this.#input.value = text;
    this.#draft.images = images;
    this.#attachments.draw();
    this.#noteInput();
    this.focus();
  }

  #noteInput() {
    this.#draft.text = this.#input.value;
    this.#draft.save();
    this.#suggest(0);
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
          onmousedown: (event) => event.preventDefault(), // or the input's blur closes the menu
          onclick: () => this.#complete(command),
        },
        h("code", `/${command.name}`),
        h("span", withCode(command.description)),
        command.input && h("span.hint.quiet", command.input.hint),
      );
    const current = fill(this.#menu, matches.map(entry)).children[chosen];
    current?.scrollIntoView({ block: "nearest" });
    this.#input.setAttribute("aria-activedescendant", current?.id ?? "");
  }
}
