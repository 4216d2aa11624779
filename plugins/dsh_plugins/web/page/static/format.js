// Numbers, times and paths in words.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => compact.format(number).replace("K", "k");
export const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;
export const basename = (path) => path.split("/").findLast(Boolean) ?? path;
export const firstLine = (text) => text.trimStart().slice(0, 200).split("\n")[0];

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

export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor((seconds % 3600) / 60)}m`;
}

export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}
