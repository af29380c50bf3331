import { get } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, duration, several, UNKNOWN } from "../format.js";
import { searchBox } from "../lists.js";
import { heading, notice } from "../parts.js";
import { table } from "../table.js";
import { missingNotice, traffic } from "../usage.js";
import { live } from "../view.js";

const SHOWN_ADVICE = 5;

/** @param {KafkaClient} client */
const nameOf = (client) => client.client_id || "(no id)";
/** @param {KafkaClient} client */
const softwareOf = ({ software }) => (software ? `${software.name} ${software.version}` : UNKNOWN);

/** @type {import("../view.js").Page} */
export function clients(left) {
  /** Their addresses, by id. @type {Map<string, string>} */
  let agents = new Map();
  /** @type {(rows: KafkaClient[], search: string) => HTMLElement} */
  const rows = table("Clients", "No client is connected.", [
    {
      title: "Client",
      value: nameOf,
      cell: (it) => [nameOf(it), h("small", {}, `${it.address} · ${duration(it.connected_seconds)}`)],
    },
    {
      title: "Principal, software",
      value: (it) => it.principal,
      cell: (it) => [it.principal, h("small", {}, softwareOf(it))],
    },
    {
      title: "Zone, agent",
      value: (it) => `${it.zone ?? ""} ${agents.get(it.agent)}`,
      cell: (it) => [it.zone ?? UNKNOWN, h("small", {}, agents.get(it.agent))],
    },
    traffic("Writes", (it) => it.activity.produced_bytes_per_second),
    {
      title: "Path",
      value: ({ path }) => path && `${path.name} ${path.reason}`,
      cell: ({ path }) =>
        path ? [path.name, h("small", { title: path.message }, path.reason.replace("_", " "))] : UNKNOWN,
    },
    traffic("Reads", (it) => it.activity.fetched_bytes_per_second),
    {
      title: "Batch",
      numeric: true,
      value: (it) => it.activity.mean_batch_bytes,
      cell: (it) => bytes(it.activity.mean_batch_bytes),
    },
    { title: "In flight", numeric: true, value: (it) => it.activity.most_in_flight || null },
  ]);
  /** @type {(rows: (PushedMetric & {client: KafkaClient})[]) => HTMLElement} */
  const pushedRows = table("Pushed metrics", "", [
    {
      title: "Client",
      value: (it) => nameOf(it.client),
      cell: ({ client }) => [
        nameOf(client),
        h("small", {}, `${client.address} · ${duration(client.telemetry?.age_seconds ?? 0)} ago`),
      ],
    },
    {
      title: "Metric",
      value: (it) => it.name,
      cell: (it) => [
        it.name,
        h(
          "small",
          {},
          Object.entries(it.labels)
            .map((pair) => pair.join("="))
            .join(" "),
        ),
      ],
    },
    {
      title: "Value",
      numeric: true,
      value: (it) => it.value,
      cell: (it) => it.value?.toLocaleString("en", { maximumFractionDigits: 3 }) ?? UNKNOWN,
    },
  ]);
  /** @param {KafkaClient[]} clients */
  const pushed = (clients) => {
    const all = clients.flatMap((client) => client.telemetry?.metrics.map((it) => ({ ...it, client })) ?? []);
    const omitted = clients.reduce((sum, client) => sum + (client.telemetry?.omitted ?? 0), 0);
    return [
      all.length > 0 && [h("h2", {}, "Pushed metrics"), pushedRows(all)],
      omitted > 0 &&
        h("small", {}, `${several(omitted, "pushed value")} are left out. Search for a client to see more of its own.`),
    ].flat();
  };
  const search = searchBox("Search clients", () => list.reload());
  const list = live(left, async (signal) => {
    /** @type {Connections} */
    const found = await get("connections", { search: search.value.trim() }, signal);
    const { total, connections } = found;
    agents = new Map(found.agents.map((agent) => [agent.id, agent.address]));
    const cut = total > connections.length ? `, of which the ${count(connections.length)} busiest are listed` : "";
    return [
      missingNotice(found),
      ...advice(connections),
      rows(connections, search.value),
      h("small", {}, `${several(total, "connection")}${cut}. Rates cover the last 10 to 20 s.`),
      ...pushed(connections),
    ];
  });
  return [heading("Clients", search), list.element];
}

/** Connections that share a client id hear each piece once. @param {KafkaClient[]} clients */
function advice(clients) {
  const all = clients.flatMap((client) => client.advice.map((it) => ({ ...it, name: nameOf(client) })));
  const distinct = [...new Map(all.map((it) => [`${it.code} ${it.name}`, it])).values()];
  const more = distinct.length - SHOWN_ADVICE;
  return [
    ...distinct.slice(0, SHOWN_ADVICE).map(({ name, message }) => notice("warn", name, message)),
    more > 0 && h("small", {}, `And ${count(more)} more. Search for a client to see its advice.`),
  ];
}
