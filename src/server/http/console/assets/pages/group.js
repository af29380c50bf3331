import { link as to } from "../address.js";
import { get, path, remove } from "../api.js";
import { configsEditor } from "../configs.js";
import { resetGroup } from "../dialogs/reset-group.js";
import { h } from "../dom.js";
import { confirm } from "../form.js";
import { count, duration, places } from "../format.js";
import { badge, button, heading, link, notice, tabs, tiles } from "../parts.js";
import { table } from "../table.js";
import { live } from "../view.js";
import { LAG_COLUMNS } from "./groups.js";

/** @type {import("../view.js").Page} */
export function group(left, name, tab) {
  const isConfigs = tab === "configs";
  const body = isConfigs ? configs(left, name) : progress(left, name);
  return [
    heading(
      name,
      button("Delete group", () => deleteGroup(name)),
      button("Reset offsets", () => resetGroup(name, body.reload), "primary"),
    ),
    tabs("Group", [
      [to(["groups", name]), "Offsets and members", !isConfigs],
      [to(["groups", name, "configs"]), "Configs", isConfigs],
    ]),
    body.element,
  ];
}

/** @param {AbortSignal} left @param {string} name @returns {ReturnType<typeof live>} */
function configs(left, name) {
  const route = path`groups/${name}/configs`;
  const editor = configsEditor(route, () => body.reload());
  const body = live(left, async (signal) => [editor((await get(route, {}, signal)).configs)]);
  return body;
}

/** @param {AbortSignal} left @param {string} name */
function progress(left, name) {
  /** @type {(position: string) => import("../table.js").Column<Committed>[]} */
  const columns = (position) => [
    { title: "Topic", value: (it) => it.topic, cell: (it) => link(to(["topics", it.topic]), it.topic) },
    { title: "Partition", numeric: true, value: (it) => it.partition },
    {
      title: position,
      numeric: true,
      value: (it) => it.committed ?? null,
      cell: (it) => (it.committed === undefined ? badge("None yet", "warn") : count(it.committed)),
    },
    {
      title: "End",
      numeric: true,
      value: (it) => it.end,
      cell: (it) => [count(it.end), isHeldBack(it) && h("small", {}, `stable up to ${count(it.stable_end)}`)],
    },
    ...LAG_COLUMNS,
  ];
  const offsets = table("Offsets", "It has committed no offsets.", columns("Committed"));
  const startOffsets = table("Offsets", "It has not started on any partition.", columns("Start"));
  /** @type {(rows: Member[]) => HTMLElement} */
  const members = table("Members", "It has no members.", [
    {
      title: "Client",
      value: (it) => it.client_id,
      cell: (it) => [it.client_id, h("small", {}, it.instance_id ?? it.id)],
    },
    { title: "Host", value: (it) => it.host },
    { title: "Partitions", value: (it) => places(it.assigned) },
  ]);

  return live(left, async (signal) => {
    /** @type {Group} */
    const group = await get(path`groups/${name}`, {}, signal);
    const rows = [...group.offsets, ...group.without_offset];
    rows.sort((a, b) => a.topic.localeCompare(b.topic) || a.partition - b.partition);
    return [
      tiles({
        State: group.state,
        Members: count(group.members.length),
        "Lag in records": count(group.lag_records),
        "Lag in time": duration(group.lag_seconds),
      }),
      ...openTransactions(name, rows, group.has_pending_offsets),
      h("h2", {}, "Offsets"),
      (group.protocol === "share" ? startOffsets : offsets)(rows),
      group.without_offset.length > 0 && h("small", {}, "Where nothing is committed yet, every record counts as lag."),
      h("h2", {}, "Members"),
      members(group.members),
    ];
  });
}

/** @param {Committed} it */
const isHeldBack = (it) => it.stable_end < it.end;

/** @param {string} group @param {Committed[]} rows @param {boolean} hasPendingOffsets */
function openTransactions(group, rows, hasPendingOffsets) {
  const topics = [...new Set(rows.filter(isHeldBack).map((it) => it.topic))];
  const links = topics.flatMap((topic) => [", ", link(to(["transactions"], { topic }), topic)]).slice(1);
  const pending = link(to(["transactions"], { group }), "an open transaction");
  return [
    topics.length > 0 &&
      notice(
        "warn",
        "Open transactions",
        h("span", {}, "Readers of committed records wait for the transactions in ", links, "."),
      ),
    hasPendingOffsets &&
      notice(
        "warn",
        "Pending offsets",
        h(
          "span",
          {},
          "Some offsets are part of ",
          pending,
          ". A member that takes over their partitions waits for it.",
        ),
      ),
  ];
}

/** @param {string} name */
function deleteGroup(name) {
  const consequence =
    "Its offsets are lost for good. A consumer that joins it later starts where its auto.offset.reset says. " +
    "Its consumers must be stopped first.";
  confirm(`Delete ${name}`, consequence, "Delete", async () => {
    await remove(path`groups/${name}`);
    location.hash = to(["groups"]);
    return `Deleted ${name}.`;
  });
}
