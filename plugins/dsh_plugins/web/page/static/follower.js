// @ts-check
// Keeps a Trajectory up with a session that this or another process may be running.

import { connect, get } from "./server.js";

const TICK_MILLISECONDS = 1000;

/**
 * @param {string} id
 * @param {import("./trajectory.js").Trajectory} trajectory
 * @returns {() => void} What stops it.
 */
export function follow(id, trajectory) {
  const giveUp = (/** @type {string} */ reason) => {
    clearInterval(clock);
    trajectory.tick(undefined);
    trajectory.warn(reason);
  };
  let isFirst = true;
  /** @param {import("./timeline.js").Batch[]} news */
  const show = (news) => {
    // Whatever was known before, somebody has just written these lines.
    if (!isFirst) trajectory.noteWriter();
    isFirst = false;
    trajectory.feed(news);
  };
  const log = connect(
    `/sessions/${id}/log`,
    (news) => (news.error ? giveUp(news.error) : show(news)),
    () => giveUp("No longer following this session. Reload to try again."),
  );
  // A quiet command and a killed agent both log nothing, so the server is asked which it is.
  const tick = async () => {
    if (!trajectory.hasOpenTurn) return;
    trajectory.tick(await get(`/sessions/${id}`).catch(() => undefined));
  };
  const clock = setInterval(tick, TICK_MILLISECONDS);
  return () => {
    clearInterval(clock);
    log.close();
  };
}
