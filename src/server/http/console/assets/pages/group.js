import { get, path } from "../api.js";
import { resetGroup } from "../dialogs/reset-group.js";
import { h } from "../dom.js";
import { count, duration, places } from "../format.js";
import { button, heading, link, tiles } from "../parts.js";
import { table } from "../table.js";
import { live } from "../view.js";
import { LAG_COLUMNS } from "./groups.js";

/** @type {import("../view.js").Page} */
export function group(left, name) {
  /** @type {(position: string) => import("../table.js").Column<Committed>[]} */
  const columns = (position) => [
    { title: "Topic", value: (it) => it.topic, cell: (it) => link(path`#/topics/${it.topic}`, it.topic) },
    { title: "Partition", numeric: true, value: (it) => it.partition },
    { title: position, numeric: true, value: (it) => it.committed },
    { title: "End", numeric: true, value: (it) => it.end },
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
  /** @type {string[]} */
  let topics = [];

  const body = live(left, async (signal) => {
    /** @type {Group} */
    const group = await get(path`groups/${name}`, {}, signal);
    topics = [...new Set(group.offsets.map((it) => it.topic))];
    return [
      tiles({
        State: group.state,
        Members: count(group.members.length),
        "Lag in records": count(group.lag_records),
        "Lag in time": duration(group.lag_seconds),
      }),
      h("h2", {}, "Offsets"),
      (group.protocol === "share" ? startOffsets : offsets)(group.offsets),
      h("h2", {}, "Members"),
      members(group.members),
    ];
  });
  return [
    heading(
      name,
      "cluster",
      button("Reset offsets", () => resetGroup(name, topics, body.reload), "primary"),
    ),
    body.element,
  ];
}
