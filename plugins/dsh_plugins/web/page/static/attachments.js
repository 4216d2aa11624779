// @ts-check
// The images that are pasted into a prompt.

import { fill, h } from "./dom.js";

const MAX_MEGABYTES = 20;

/** @param {import("./draft.js").ImageBlock} image */
export function imageView({ mimeType, data }) {
  return h("img", { src: `data:${mimeType};base64,${data}`, alt: "An attached image" });
}

export class Attachments {
  element = h(".attachments");
  #draft;

  /** @param {import("./draft.js").Draft} draft */
  constructor(draft) {
    this.#draft = draft;
    this.draw();
  }

  /** @param {ClipboardEvent} event */
  async paste(event) {
    const files = [...(event.clipboardData?.files ?? [])];
    // A spreadsheet puts a picture of its cells beside their text.
    if (!files.length || event.clipboardData?.types.includes("text/rtf")) return;
    event.preventDefault();
    for (const file of files) {
      const held = this.#draft.images.reduce((sum, { data }) => sum + (data.length * 3) / 4, 0);
      if (!file.type.startsWith("image/")) return this.draw(`${file.name} is not an image.`);
      if (held + file.size > MAX_MEGABYTES * 1e6) {
        return this.draw(`A prompt can hold ${MAX_MEGABYTES} MB of images.`);
      }
      const data = await base64Of(file);
      this.#change([...this.#draft.images, { type: "image", mimeType: file.type, data }]);
    }
  }

  draw(problem = "") {
    const { images } = this.#draft;
    const previews = images.map((image) => {
      const onclick = () => this.#change(images.filter((other) => other !== image));
      return h("figure", imageView(image), h("button", { onclick }, "Remove"));
    });
    fill(this.element, previews, problem && h("p.quiet", { role: "alert" }, problem));
  }

  /** @param {import("./draft.js").ImageBlock[]} images */
  #change(images) {
    this.#draft.images = images;
    this.#draft.save();
    this.draw();
  }
}

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1]);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
