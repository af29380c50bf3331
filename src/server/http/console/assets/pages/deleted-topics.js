// The topics that can still be undeleted.

import { link as to } from "../address.js";
import { path, post, remove } from "../api.js";
import { h } from "../dom.js";
import { ask, confirm, field, textBox } from "../form.js";
import { bytes, duration, minute } from "../format.js";
import { listing } from "../lists.js";
import { button } from "../parts.js";
import { table } from "../table.js";

/** @param {AbortSignal} left */
export function deletedTopics(left) {
  /** @type {import("../table.js").Column<DeletedTopic>[]} */
  const columns = [
    { title: "Name", value: (it) => it.name },
    { title: "Partitions", numeric: true, value: (it) => it.partitions },
    { title: "Size", numeric: true, value: (it) => it.bytes, cell: (it) => bytes(it.bytes) },
    { title: "Deleted", numeric: true, value: (it) => it.deleted_at, cell: (it) => minute(it.deleted_at) },
    {
      title: "Kept until",
      numeric: true,
      value: (it) => it.expires_at,
      cell: (it) => [minute(it.expires_at), h("small", {}, `${duration((it.expires_at - Date.now()) / 1000)} left`)],
    },
  ];
  const rows = table("Deleted topics", "No deleted topic can be brought back.", columns, {
    sort: "Deleted",
    actions: (it) => [button("Undelete", () => undelete(it)), button("Purge", () => purge(it, list.reload))],
  });
  const list = listing(left, "deleted-topics", 10000, rows, "topics");
  return list;
}

/** @param {DeletedTopic} topic */
function undelete(topic) {
  const name = textBox({ value: topic.name, required: true });
  const content = [
    h("p", {}, `It comes back as it was on ${minute(topic.deleted_at)}, with its configs and its groups' offsets.`),
    field("Name", name, "If its own has been taken meanwhile, give it another."),
  ];
  ask(`Undelete ${topic.name}`, content, {
    async Undelete() {
      const chosen = name.value.trim();
      await post(path`deleted-topics/${topic.id}/undelete`, { name: chosen });
      location.hash = to(["topics", chosen]);
      return `${chosen} is back.`;
    },
  });
}

/** @param {DeletedTopic} topic @param {() => void} done */
function purge(topic, done) {
  const consequence = `It was deleted on ${minute(topic.deleted_at)}. Its records can then no longer be brought back.`;
  confirm(`Purge ${topic.name}`, consequence, "Purge", async () => {
    await remove(path`deleted-topics/${topic.id}`);
    done();
    return `Purged ${topic.name}.`;
  });
}
