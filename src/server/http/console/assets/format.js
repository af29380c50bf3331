// Numbers and times for people.

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const ROUGH = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const DOLLARS = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
export const UNKNOWN = "–";

/** @param {number | null} number */
export const count = (number) => (number === null ? UNKNOWN : WHOLE.format(number));

/** Three digits, or all those before the point. @param {number} number */
export const rough = (number) => (number >= 100 ? WHOLE : ROUGH).format(Math.round(number * 1000) / 1000);

/** @param {number} number @param {string} noun */
export const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} amount */
export const dollars = (amount) => DOLLARS.format(amount);

/** @param {number | null} size */
export function bytes(size) {
  if (size === null) return UNKNOWN;
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${rough(power ? size / 1024 ** power : Math.round(size))} ${UNITS[power]}`;
}

/** @param {number} rate */
export const throughput = (rate) => `${bytes(rate)}/s`;

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds <= 0) return "0 s";
  if (seconds < 1) return `${rough(seconds * 1000)} ms`;
  const [size, unit] =
    seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "d"];
  return `${rough(Math.round((10 * seconds) / size) / 10)} ${unit}`;
}

/** In the browser's time zone. A record's timestamp may be any number. @param {number} millis */
export function time(millis) {
  if (typeof millis !== "number" || millis < 0 || millis > 2.5e14) return JSON.stringify(millis);
  const local = new Date(millis - new Date(millis).getTimezoneOffset() * 60000);
  return local.toISOString().replace("T", " ").slice(0, -1);
}

/** The same, without the seconds. @param {number} millis */
export const minute = (millis) =>
  millis > 2.5e14 || typeof millis !== "number" ? "the end of time" : time(millis).slice(0, 16);

/** Such as "orders 0, 1; bills 4". @param {Place[]} partitions */
export function places(partitions) {
  /** @type {Map<string, number[]>} */
  const byTopic = new Map(partitions.map(({ topic }) => [topic, []]));
  for (const { topic, partition } of partitions) byTopic.get(topic)?.push(partition);
  return [...byTopic].map(([topic, indexes]) => `${topic} ${indexes.join(", ")}`).join("; ") || UNKNOWN;
}
