// Rates and percentiles, from two readings of an agent's counters.

/** @typedef {(before: Metrics, after: Metrics) => number | null} Measure */

/** @param {Metrics} reading @param {string} name @param {(sample: Sample) => boolean} fits */
const sum = (reading, name, fits) =>
  (reading.metrics[name] ?? []).filter(fits).reduce((total, it) => total + it.value, 0);

/** @type {(before: Metrics, after: Metrics, name: string, fits: (sample: Sample) => boolean) => number} */
const growth = (before, after, name, fits) => sum(after, name, fits) - sum(before, name, fits);

/** @param {string} name @param {string} [operation] The start of that label. @returns {Measure} */
export const rate = (name, operation) => (before, after) =>
  growth(before, after, name, (it) => !operation || it.labels.operation.startsWith(operation)) /
  (after.uptime_seconds - before.uptime_seconds);

/** Interpolated within its bucket, as Prometheus does it. @param {string} name @param {number} share @returns {Measure} */
export const percentile = (name, share) => (before, after) => {
  const buckets = (after.metrics[name] ?? []).map(({ labels: { le } }) => ({
    bound: Number.parseFloat(le),
    below: growth(before, after, name, (it) => it.labels.le === le),
  }));
  const rank = share * (buckets.at(-1)?.below ?? 0);
  if (!rank) return null;
  const place = buckets.findIndex((it) => it.below >= rank);
  const [low, high] = [buckets[place - 1] ?? { bound: 0, below: 0 }, buckets[place]];
  if (!Number.isFinite(high.bound)) return low.bound;
  return low.bound + ((high.bound - low.bound) * (rank - low.below)) / (high.below - low.below);
};
