import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, several } from "../format.js";
import { badge, card, heading, notice, scope } from "../parts.js";
import { live } from "../view.js";

/** @type {import("../view.js").Page} */
export function agents(left) {
  const zones = live(left, async (signal) => {
    /** @type {Status} */
    const status = await get("status", {}, signal);
    const cards = status.zones.map(({ zone, agents }) =>
      card(
        [zone === null ? "No zone" : `Zone ${zone}`, h("small", { class: "push" }, several(agents.length, "agent"))],
        ...agents.flatMap((it) => [agent(it), ...it.stalls.map(stall)]),
      ),
    );
    return [h("div", { class: "columns" }, cards), h("small", {}, `Cluster ${status.cluster_id}`)];
  });
  return [heading("Agents", "cluster"), zones.element];
}

/** @param {Agent} agent */
function agent({ id, fit, answering, listeners, stalls }) {
  const addresses = listeners.map(({ name, node, host, port }) =>
    h(
      "p",
      { class: "row" },
      h("code", {}, `${host.includes(":") ? `[${host}]` : host}:${port}`),
      h("small", {}, `broker ${node} on listener ${name}`),
    ),
  );
  const state = fit ? badge("Serving", stalls.length ? "warn" : "good") : badge("Takes no clients", "warn");
  return h(
    "div",
    { class: "row entry" },
    h("div", {}, addresses, h("small", {}, id)),
    h("div", { class: "row push" }, answering && scope("agent"), state),
  );
}

/** @param {Stall} stall */
const stall = ({ duty, seconds, cause }) =>
  h("div", { class: "entry" }, notice("bad", `“${duty}” has stalled for ${duration(seconds)}`, cause));
