import { link as to } from "../address.js";
import { count, duration, UNKNOWN } from "../format.js";
import { listing } from "../lists.js";
import { badge, heading, link, withBar } from "../parts.js";
import { table } from "../table.js";

/** @type {import("../table.js").Column<Lag>[]} */
export const LAG_COLUMNS = [
  {
    title: "Lag in records",
    numeric: true,
    value: (it) => it.lag_records,
    cell: (it, most) => withBar(count(it.lag_records), (it.lag_records ?? 0) / most),
  },
  { title: "Lag in time", numeric: true, value: (it) => it.lag_seconds, cell: (it) => duration(it.lag_seconds) },
];

/** @param {string} state */
const toneOf = (state) => (state === "Stable" ? "good" : ["Empty", "Dead"].includes(state) ? "plain" : "warn");

/** @type {import("../view.js").Page} */
export function groups(left) {
  /** @type {import("../table.js").Column<ListedGroup>[]} */
  const columns = [
    { title: "Name", value: (it) => it.name, cell: (it) => link(to(["groups", it.name]), it.name) },
    { title: "State", value: (it) => it.state, cell: (it) => badge(it.state, toneOf(it.state)) },
    { title: "Protocol", value: (it) => it.protocol },
    { title: "Topics", value: (it) => it.topics.join(", ") || UNKNOWN },
    ...LAG_COLUMNS,
  ];
  const list = listing(left, "groups", 10000, table("Groups", "No groups to show.", columns));
  return [heading("Groups", list.search), list.element];
}
