import { path } from "../api.js";
import { createTopic } from "../dialogs/create-topic.js";
import { bytes } from "../format.js";
import { button, heading, link, withBar } from "../parts.js";
import { table } from "../table.js";
import { listing } from "../view.js";

/** @type {import("../view.js").Page} */
export function topics(left) {
  /** @type {(rows: ListedTopic[]) => HTMLElement} */
  const rows = table("Topics", "No topics that you may see.", [
    { title: "Name", value: (it) => it.name, cell: (it) => link(path`#/topics/${it.name}`, it.name) },
    { title: "Partitions", numeric: true, value: (it) => it.partitions },
    { title: "Records", numeric: true, value: (it) => it.records },
    {
      title: "Size",
      numeric: true,
      value: (it) => it.bytes,
      cell: (it, most) => withBar(bytes(it.bytes), it.bytes / most),
    },
  ]);
  const list = listing(left, "topics", 10000, rows);
  return [heading("Topics", "cluster", list.search, button("Create topic", createTopic, "primary")), list.element];
}
