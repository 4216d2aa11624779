// @ts-check
// Numbers, times and paths in words.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(number: number) => string} */
export const count = (number) => compact.format(number).replace("K", "k");
/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;
/** @type {(path: string) => string} */
export const basename = (path) => path.split("/").findLast(Boolean) ?? path;
/** @type {(text: string) => string} */
export const firstLine = (text) => text.trimStart().slice(0, 200).split("\n")[0];
/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * The fewest last parts of a path that tell it from the others, such as `a/api` beside `b/api`.
 * @param {string} path
 * @param {string[]} others
 */
export function shortName(path, others) {
  const parts = path.split("/").filter(Boolean);
  const ends = parts.map((_, index) => parts.slice(-1 - index).join("/"));
  const rivals = others.filter((other) => other !== path);
  return ends.find((end) => !rivals.some((other) => other.endsWith(`/${end}`))) ?? path;
}

/** @param {number | null} [amount] */
export function dollars(amount) {
  if (amount == null) return "–";
  return amount > 0 && amount < 0.00005 ? "<$0.0001" : `$${amount.toFixed(amount < 1 ? 4 : 2)}`;
}

/**
 * If some requests have no price, the cost of the others is only a floor.
 * @param {{ cost: number | null, unpriced: number }} usage
 */
export function costOf({ cost, unpriced }) {
  return unpriced && cost !== null ? `≥ $${cost.toFixed(cost < 1 ? 4 : 2)}` : dollars(cost);
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor((seconds % 3600) / 60)}m`;
}

/** @param {number} time */
export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}
