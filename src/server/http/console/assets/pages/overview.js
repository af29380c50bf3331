import { link as to } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, duration, rough, several, throughput, UNKNOWN } from "../format.js";
import { option } from "../lists.js";
import { heading, link, notice, subheading, tiles } from "../parts.js";
import { plot } from "../plot.js";
import { breakdown, missingNotice, traffic } from "../usage.js";
import { live } from "../view.js";

/** @import {Column} from "../table.js" */

/** @type {[string, string][]} */
const SPANS = [
  ["900", "Last 15 minutes"],
  ["300", "Last 5 minutes"],
  ["3600", "Last hour"],
];
/** @type {[string, string][]} */
const RANKS = ["bytes", "dollars", "requests", "errors"].map((rank) => [rank, `Most ${rank}`]);

/** @param {string} title @param {(row: UsageRow) => number} value @returns {Column<UsageRow>} */
const rate = (title, value) => ({
  title,
  numeric: true,
  value,
  cell: (it) => (value(it) ? rough(value(it)) : UNKNOWN),
});

/** @type {Column<UsageRow>[]} */
const COLUMNS = [
  traffic("In", (it) => it.produced_bytes_per_second),
  traffic("Out", (it) => it.fetched_bytes_per_second),
  rate("Records in/s", (it) => it.produced_records_per_second),
  rate("Requests/s", (it) => it.requests_per_second),
  rate("Errors/s", (it) => it.errors_per_second),
  {
    title: "Write p99",
    numeric: true,
    value: (it) => it.produce_seconds?.p99 ?? null,
    cell: (it) => duration(it.produce_seconds?.p99 ?? null),
  },
];

/** @type {import("../view.js").Page} */
export function overview(left) {
  const reload = () => all.reload();
  const [span, rank] = [option("Span", "seconds", SPANS, reload), option("Rank", "rank", RANKS, reload)];
  const rows = breakdown(() => COLUMNS, reload);
  const [overPlots, overRows] = [subheading("Traffic", span), subheading("In the last minute", rank, ...rows.controls)];
  const all = live(left, async (signal) => {
    const [usage, status, history] = await Promise.all([
      get("usage", { ...rows.query(), sort: rank.value }, signal),
      get("status", {}, signal),
      get("usage/history", { seconds: span.value }, signal),
    ]);
    return [missingNotice(usage), ...summary(status, usage), overPlots, plots(history), overRows, ...rows.show(usage)];
  });
  return [heading("Overview"), all.element];
}

/** @param {Status} status @param {Usage} usage */
function summary(status, { agents, missing_agents }) {
  const stalled = status.zones.flatMap((zone) => zone.agents).filter((agent) => agent.stalls.length > 0);
  const duties = new Set(stalled.flatMap((agent) => agent.stalls.map((stall) => stall.duty)));
  return [
    stalled.length > 0 &&
      notice(
        "bad",
        `Work has stalled on ${several(stalled.length, "agent")}: ${[...duties].join(", ")}`,
        link(to(["agents"]), "See why"),
      ),
    !status.metadata_store_up &&
      notice("bad", "This agent is cut off from the database", "It serves what it knows, and takes no writes."),
    tiles({
      Agents: `${missing_agents ? `${count(agents.length - missing_agents)} of ` : ""}${count(agents.length)}`,
      Topics: count(status.topics),
      Partitions: count(status.partitions),
      Groups: count(status.groups),
      Stored: bytes(status.bytes),
    }),
  ];
}

/** @param {{points: UsagePoint[]}} history */
function plots({ points }) {
  const newest = points.at(-1)?.time ?? 0;
  /** @type {(name: string, value: (point: UsagePoint) => number | undefined) => import("../plot.js").Series} */
  const line = (name, value) => ({ name, points: points.map((it) => [(newest - it.time) / 1000, value(it) ?? null]) });
  /** @param {"produce_seconds" | "fetch_seconds"} field */
  const latency = (field) => [line("p50", (it) => it[field]?.p50), line("p99", (it) => it[field]?.p99)];
  /** @param {"bytes" | "records"} unit */
  const flow = (unit) => [
    line("In", (it) => it[`produced_${unit}_per_second`]),
    line("Out", (it) => it[`fetched_${unit}_per_second`]),
  ];
  const requests = [line("All", (it) => it.requests_per_second), line("Errors", (it) => it.errors_per_second)];
  const bucket = [line("PUT", (it) => it.puts_per_second), line("GET", (it) => it.gets_per_second)];
  const perSecond = (/** @type {number} */ value) => `${rough(value)}/s`;
  return h("div", { class: "columns" }, [
    plot("Throughput", flow("bytes"), throughput, 1024),
    plot("Records", flow("records"), perSecond),
    plot("Write latency", latency("produce_seconds"), duration),
    plot("Read latency", latency("fetch_seconds"), duration),
    plot("Kafka requests", requests, perSecond),
    plot("Bucket requests", bucket, perSecond),
  ]);
}
