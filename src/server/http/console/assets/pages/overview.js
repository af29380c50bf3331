import { get } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, duration, rough, several, throughput } from "../format.js";
import { heading, link, notice, scope, tiles } from "../parts.js";
import { plot } from "../plot.js";
import { percentile, rate } from "../rates.js";
import { live } from "../view.js";

/** @import {Measure} from "../rates.js" */

const METRICS = {
  written: "virga_produced_bytes_total",
  read: "virga_fetch_bytes_total",
  records: "virga_produced_records_total",
  latency: "virga_produce_seconds_bucket",
  bucket: "virga_bucket_requests_total",
};
const KEPT_SECONDS = 300;
/** Each point spans this many readings, because an agent commits only a few times a second. */
const SMOOTHING = 3;

/** They outlast a visit to another page. @type {Metrics[]} */
let readings = [];
/** @type {WeakMap<Metrics, Map<string, number | null>>} */
const measured = new WeakMap();

/** @type {import("../view.js").Page} */
export const overview = (left) => [
  heading("Overview", "cluster"),
  live(left, async (signal) => summary(await get("status", {}, signal))).element,
  h("header", { class: "row" }, h("h2", {}, "Live traffic"), scope("agent")),
  live(left, async (signal) => plots(await get("metrics", { names: Object.values(METRICS).join() }, signal)), 1000)
    .element,
];

/** @param {Status} status */
function summary(status) {
  const agents = status.zones.flatMap((zone) => zone.agents);
  const stalled = agents.filter((agent) => agent.stalls.length > 0);
  const duties = new Set(stalled.flatMap((agent) => agent.stalls.map((stall) => stall.duty)));
  return [
    stalled.length > 0 &&
      notice(
        "bad",
        `Work has stalled on ${several(stalled.length, "agent")}: ${[...duties].join(", ")}`,
        link("#/agents", "See why"),
      ),
    !status.metadata_store_up &&
      notice("bad", "This agent is cut off from the database", "It serves what it knows, and takes no writes."),
    tiles({
      Agents: count(agents.length),
      Topics: count(status.topics),
      Partitions: count(status.partitions),
      Groups: count(status.groups),
      Stored: bytes(status.bytes),
    }),
  ];
}

/** @param {Metrics} newest */
function plots(newest) {
  const age = (/** @type {Metrics} */ reading) => newest.uptime_seconds - reading.uptime_seconds;
  readings = [...readings.filter((it) => age(it) <= KEPT_SECONDS || it.agent !== newest.agent), newest].slice(
    -KEPT_SECONDS,
  );
  // After a restart, or behind a balancer, some are another agent's.
  const own = readings.filter((it) => it.agent === newest.agent);
  measured.set(newest, new Map());

  /** @param {string} name @param {Measure} measure @returns {import("../plot.js").Series} */
  function line(name, measure) {
    if (own.length > 1) measured.get(newest)?.set(name, measure(own.at(-1 - SMOOTHING) ?? own[0], newest));
    return { name, points: own.map((it) => [age(it), measured.get(it)?.get(name) ?? null]) };
  }

  const perSecond = (/** @type {number} */ value) => `${rough(value)}/s`;
  const all = [
    plot("Throughput", [line("In", rate(METRICS.written)), line("Out", rate(METRICS.read))], throughput, 1024),
    plot(
      "Write latency",
      [line("p50", percentile(METRICS.latency, 0.5)), line("p99", percentile(METRICS.latency, 0.99))],
      duration,
    ),
    plot("Records", [line("Written", rate(METRICS.records))], perSecond),
    plot(
      "Bucket requests",
      [line("PUT", rate(METRICS.bucket, "put")), line("GET", rate(METRICS.bucket, "get"))],
      perSecond,
    ),
  ];
  return [h("div", { class: "columns" }, all)];
}
