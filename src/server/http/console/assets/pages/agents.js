import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, several, throughput } from "../format.js";
import { badge, card, heading, notice } from "../parts.js";
import { missingNotice } from "../usage.js";
import { live } from "../view.js";

/** @type {import("../view.js").Page} */
export function agents(left) {
  const zones = live(left, async (signal) => {
    /** @type {[Status, Usage]} */
    const [status, usage] = await Promise.all([get("status", {}, signal), get("usage", { limit: 1 }, signal)]);
    const alive = new Map(status.zones.flatMap((zone) => zone.agents).map((agent) => [agent.id, agent]));
    const cards = [...new Set(usage.agents.map((agent) => agent.zone))].map((zone) => {
      const agents = usage.agents.filter((agent) => agent.zone === zone);
      return card(
        [zone === null ? "No zone" : `Zone ${zone}`, h("small", { class: "push" }, several(agents.length, "agent"))],
        ...agents.flatMap((asked) => agent(asked, alive.get(asked.id), usage.needs_format)),
      );
    });
    const note = `Rates cover the last minute. Cluster ${status.cluster_id}`;
    return [usage.needs_format && missingNotice(usage), h("div", { class: "columns" }, cards), h("small", {}, note)];
  });
  return [heading("Agents"), zones.element];
}

/**
 * @param {AskedAgent} asked
 * @param {Agent | undefined} alive As of its last heartbeat, unless those have stopped.
 * @param {boolean} needsFormat Then only its heartbeats tell how it is.
 */
function agent(asked, alive, needsFormat) {
  const missing = needsFormat && alive ? null : asked.missing;
  const addresses = alive?.listeners.map(({ name, node, host, port }) =>
    h(
      "p",
      { class: "row" },
      h("code", {}, `${host.includes(":") ? `[${host}]` : host}:${port}`),
      h("small", {}, `broker ${node} on listener ${name}`),
    ),
  );
  const facts = [addresses ?? h("p", {}, h("code", {}, asked.address)), load(asked), h("small", {}, asked.id)];
  const troubles = [
    ...(missing ? [notice("bad", "Its figures are missing", `${missing.replace(/^i/, "I")}.`)] : []),
    ...(alive?.stalls ?? []).map((it) =>
      notice("bad", `“${it.duty}” has stalled for ${duration(it.seconds)}`, it.cause),
    ),
  ];
  return [
    h(
      "div",
      { class: "row entry" },
      h("div", {}, ...facts),
      h(
        "div",
        { class: "row push" },
        alive?.answering && badge("This agent", "accent"),
        missing ? badge("Missing", "bad") : state(alive),
      ),
    ),
    ...troubles.map((trouble) => h("div", { class: "entry" }, trouble)),
  ];
}

/** @param {Agent | undefined} alive */
function state(alive) {
  return alive?.fit ? badge("Serving", alive.stalls.length ? "warn" : "good") : badge("Takes no clients", "warn");
}

/** @param {AskedAgent} asked */
function load({ rates, connections = 0 }) {
  if (!rates) return null;
  const figures = [
    several(connections, "connection"),
    `${throughput(rates.produced_bytes_per_second)} in`,
    `${throughput(rates.fetched_bytes_per_second)} out`,
    rates.produce_seconds && `write p99 ${duration(rates.produce_seconds.p99)}`,
  ];
  return h("p", {}, figures.filter(Boolean).join(" · "));
}
