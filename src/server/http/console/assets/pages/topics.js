import { parameters, link as to } from "../address.js";
import { createTopic } from "../dialogs/create-topic.js";
import { bytes } from "../format.js";
import { listing } from "../lists.js";
import { button, heading, link, tabs, withBar } from "../parts.js";
import { table } from "../table.js";
import { deletedTopics } from "./deleted-topics.js";

/** @type {import("../view.js").Page} */
export function topics(left) {
  const showsDeleted = parameters().get("tab") === "deleted";
  const list = showsDeleted ? deletedTopics(left) : presentTopics(left);
  return [
    heading("Topics", list.search, button("Create topic", createTopic, "primary")),
    tabs("Topics", [
      [to(["topics"]), "In use", !showsDeleted],
      [to(["topics"], { tab: "deleted" }), "Deleted", showsDeleted],
    ]),
    list.element,
  ];
}

/** @param {AbortSignal} left */
function presentTopics(left) {
  /** @type {import("../table.js").Column<ListedTopic>[]} */
  const columns = [
    { title: "Name", value: (it) => it.name, cell: (it) => link(to(["topics", it.name]), it.name) },
    { title: "Partitions", numeric: true, value: (it) => it.partitions },
    { title: "Records", numeric: true, value: (it) => it.records },
    {
      title: "Size",
      numeric: true,
      value: (it) => it.bytes,
      cell: (it, most) => withBar(bytes(it.bytes), it.bytes / most),
    },
  ];
  return listing(left, "topics", 10000, table("Topics", "There are no topics, or none that you may see.", columns));
}
