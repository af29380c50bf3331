import { duration, places, time } from "../format.js";
import { heading, withBar } from "../parts.js";
import { table } from "../table.js";
import { listing } from "../view.js";

/** @param {Transaction} transaction */
const age = ({ began }) => Math.max(0, Math.round((Date.now() - began) / 1000));

/** @type {import("../view.js").Page} */
export function transactions(left) {
  /** @type {(rows: Transaction[]) => HTMLElement} */
  const rows = table("Open transactions", "No open transactions that you may see.", [
    { title: "Transactional id", value: (it) => it.transactional_id },
    { title: "Partitions", value: (it) => places(it.partitions) },
    { title: "Producer / epoch", value: (it) => `${JSON.stringify(it.producer_id)} / ${it.producer_epoch}` },
    { title: "Began", value: (it) => time(it.began) },
    {
      title: "Open for",
      numeric: true,
      value: age,
      cell: (it) =>
        withBar(`${duration(age(it))} of ${duration(it.timeout_ms / 1000)}`, (1000 * age(it)) / it.timeout_ms),
    },
  ]);
  const list = listing(left, "transactions", 1000, rows);
  return [heading("Open transactions", "cluster", list.search), list.element];
}
