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
  const log = connect(
    `/sessions/${id}/log`,
    (news) => (news.error ? giveUp(news.error) : trajectory.feed(news)),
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
