import { get } from "../api.js";
import { h } from "../dom.js";
import { several } from "../format.js";
import { badge, card, heading, scope } from "../parts.js";
import { live } from "../view.js";

/** @type {import("../view.js").Page} */
export function agents(left) {
  const zones = live(left, async (signal) => {
    /** @type {Status} */
    const status = await get("status", {}, signal);
    const cards = status.zones.map(({ zone, agents }) =>
      card(
        [zone === null ? "No zone" : `Zone ${zone}`, h("small", { class: "push" }, several(agents.length, "agent"))],
        ...agents.map(agent),
      ),
    );
    return [h("div", { class: "columns" }, cards), h("small", {}, `Cluster ${status.cluster_id}`)];
  });
  return [heading("Agents", "cluster"), zones.element];
}

/** @param {Agent} agent */
function agent({ id, fit, answering, listeners }) {
  const addresses = listeners.map(({ name, node, host, port }) =>
    h(
      "p",
      { class: "row" },
      h("code", {}, `${host.includes(":") ? `[${host}]` : host}:${port}`),
      h("small", {}, `broker ${node} on listener ${name}`),
    ),
  );
  const state = fit ? badge("Serving", "good") : badge("Draining or cut off", "warn");
  return h(
    "div",
    { class: "row entry" },
    h("div", {}, addresses, h("small", {}, id)),
    h("div", { class: "row push" }, answering && scope("agent"), state),
  );
}
