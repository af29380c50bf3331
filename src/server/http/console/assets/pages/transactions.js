// The open transactions, and one of them.

import { parameters, link as to } from "../address.js";
import { get, getAll, path, post } from "../api.js";
import { h } from "../dom.js";
import { confirm } from "../form.js";
import { duration, places, time } from "../format.js";
import { wholeList } from "../lists.js";
import { button, heading, link, tiles, withBar } from "../parts.js";
import { table } from "../table.js";
import { live } from "../view.js";

const AT_A_TIME = 10000;

/** @param {Transaction} transaction */
const age = ({ began }) => Math.max(0, Math.round((Date.now() - began) / 1000));
/** @param {Transaction} transaction */
const producer = (transaction) => `${JSON.stringify(transaction.producer_id)} / ${transaction.producer_epoch}`;
/** @param {Transaction} it */
const names = (it) => [it.transactional_id, ...it.partitions.map(({ topic }) => topic), ...it.groups].join("\n");

/** @type {import("../view.js").Page} */
export function transactions(left) {
  const [topic, group] = [parameters().get("topic"), parameters().get("group")];
  const filters = [topic && `write to ${topic}`, group && `commit offsets of ${group}`].filter(Boolean).join(" and ");
  /** @type {import("../table.js").Column<Transaction>[]} */
  const columns = [
    {
      title: "Transactional id",
      value: (it) => it.transactional_id,
      cell: (it) => link(to(["transactions", it.transactional_id]), it.transactional_id),
    },
    { title: "Partitions", value: (it) => places(it.partitions) },
    { title: "Began", value: (it) => time(it.began) },
    {
      title: "Open for",
      numeric: true,
      value: age,
      cell: (it) =>
        withBar(`${duration(age(it))} of ${duration(it.timeout_ms / 1000)}`, (1000 * age(it)) / it.timeout_ms),
    },
  ];
  const rows = table("Transactions", "No open transactions to show.", columns, {
    sort: "Open for",
    actions: (it) => button("Abort", () => abort(it, list.reload)),
  });
  const load = (/** @type {AbortSignal} */ signal) =>
    getAll("transactions", "transactions", { topic, group, limit: AT_A_TIME }, signal);
  /** @type {ReturnType<typeof wholeList>} */
  const list = wholeList(left, "Search ids, topics and groups", load, names, rows);
  return [
    heading("Open transactions", list.search),
    filters !== "" && h("p", {}, `Only those that ${filters}. `, link(to(["transactions"]), "Show all")),
    list.element,
  ];
}

/** @type {import("../view.js").Page} */
export function transaction(left, id) {
  /** @type {(rows: Transaction["partitions"]) => HTMLElement} */
  const partitions = table("Partitions", "It has no partitions to show.", [
    { title: "Topic", value: (it) => it.topic, cell: (it) => link(to(["topics", it.topic]), it.topic) },
    { title: "Partition", numeric: true, value: (it) => it.partition },
    { title: "First offset", numeric: true, value: (it) => it.first_offset },
  ]);
  /** @type {(rows: string[]) => HTMLElement} */
  const groups = table("Groups", "", [
    { title: "Group", value: (name) => name, cell: (name) => link(to(["groups", name]), name) },
  ]);
  /** @type {Transaction | undefined} */
  let shown;
  const toList = () => {
    location.hash = to(["transactions"]);
  };
  const abortButton = button("Abort", () => shown && abort(shown, toList));
  const body = live(left, async (signal) => {
    /** @type {Transaction} */
    const open = await get(path`transactions/${id}`, {}, signal);
    shown = open;
    return [
      tiles({
        "Open for": duration(age(open)),
        Timeout: duration(open.timeout_ms / 1000),
        "Producer / epoch": producer(open),
      }),
      h("h2", {}, "Partitions"),
      partitions(open.partitions),
      open.groups.length > 0 && h("h2", {}, "Groups whose offsets it commits"),
      open.groups.length > 0 && groups(open.groups),
    ];
  });
  return [heading(id, abortButton), body.element];
}

/** Aborts this transaction, and no later one of its id. @param {Transaction} shown @param {() => void} done */
function abort(shown, done) {
  const id = shown.transactional_id;
  const consequence = [
    h("p", {}, `This transaction began at ${time(shown.began)}, and has been open for ${duration(age(shown))}.`),
    h(
      "p",
      {},
      "Its records and offsets are void in all partitions, and readers of committed records go on. " +
        "Its producer is fenced, as after a timeout, and may have to be restarted.",
    ),
  ];
  confirm(`Abort ${id}`, consequence, "Abort transaction", async () => {
    await post(path`transactions/${id}/abort`, { serial: shown.serial });
    done();
    return `Aborted the transaction of ${id}.`;
  });
}
