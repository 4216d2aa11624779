// @ts-check
// The Trajectory view. After a search, `?at=SEQ&word=WORD` says where the match is.

import { follow } from "/static/follower.js";
import { Trajectory } from "/static/trajectory.js";

/** @param {import("/static/parts.js").Page} page */
export default function (page) {
  page.view("Trajectory", ({ session, query, signal }) => {
    const trajectory = new Trajectory();
    trajectory.tick({ claimed: session.claimed, now: session.now });
    if (query?.has("at")) trajectory.openAt(Number(query.get("at")), query.getAll("word"));
    signal.addEventListener("abort", follow(session.id ?? "", trajectory));
    queueMicrotask(() => trajectory.focus());
    return trajectory.element;
  });
}
