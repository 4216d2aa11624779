// @ts-check
// The chat view. A chat stays open behind other views while it is in use.

import { Chat } from "/static/chat.js";
import { parts } from "/static/parts.js";

/** @param {import("/static/parts.js").Page} page */
export default function (page) {
  const { sessions } = page;
  const chats = () => [...sessions.all].filter((session) => session instanceof Chat);

  /** Closes the chats that are out of sight and not in use, so that an editor can open them. */
  const release = () => {
    for (const chat of chats()) {
      if (!chat.id || chat.id === sessions.shownId || chat.inUse) continue;
      chat.close();
      sessions.all.delete(chat);
    }
  };
  const redrawCards = () => {
    for (const card of document.querySelectorAll(".card")) card.dispatchEvent(new Event("parts"));
  };
  sessions.addEventListener("shown", release);
  sessions.addEventListener("change", release);
  parts.addEventListener("change", redrawCards);

  addEventListener("keydown", ({ key, target, defaultPrevented, isComposing }) => {
    const clearsSearch = target instanceof HTMLInputElement && target.type === "search";
    if (key !== "Escape" || defaultPrevented || isComposing || clearsSearch) return;
    chats()
      .find(({ element }) => element.isConnected)
      ?.stop();
  });

  page.view("Chat", ({ session }) => {
    const chat = chats().find(({ id }) => id === session.id) ?? new Chat(session, page);
    sessions.all.add(chat);
    queueMicrotask(() => {
      redrawCards();
      chat.focus();
    });
    return chat.element;
  });
}
