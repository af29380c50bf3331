// Adding partitions to a topic, and deleting it.

import { link as to } from "../address.js";
import { get, path, put, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { ask, check, confirm, field, wholeNumber } from "../form.js";
import { bytes, duration, minute, several } from "../format.js";
import { notice } from "../parts.js";

/** @param {string} name @param {number} present @param {() => void} done */
export function addPartitions(name, present, done) {
  const total = wholeNumber({ min: present + 1, value: present + 1, required: true });
  const content = [
    h("p", {}, `It has ${several(present, "partition")}. None can be removed later.`),
    field("New total", total, "Producers will then send some keys to other partitions than before."),
  ];
  ask(`Add partitions to ${name}`, content, {
    async Add() {
      await put(path`topics/${name}/partitions`, { count: total.valueAsNumber });
      done();
      return `${name} has ${several(total.valueAsNumber, "partition")}.`;
    },
  });
}

/** @param {string} name @param {Topic} topic */
export function deleteTopic(name, topic) {
  const config = (/** @type {string} */ sought) => topic.configs?.find((it) => it.name === sought)?.value;
  const kept = topic.configs ? Number(config("virga.undelete.ms") ?? 0) : null;
  const outlook = h("div", { class: "stack" }, wayBack(kept));
  const purge = h("input", { type: "checkbox", change: () => fill(outlook, wayBack(purge.checked ? 0 : kept)) });
  const isProtected = config("virga.delete.protected")?.toLowerCase() === "true";
  const content = [
    h("p", {}, `It holds ${several(topic.records, "record")}, in ${bytes(topic.bytes)}.`),
    isProtected ? notice("bad", "It is protected", "Set its config virga.delete.protected to false first.") : outlook,
    kept !== 0 && !isProtected && check("Purge it at once", purge),
  ];
  confirm(`Delete ${name}`, content, "Delete", async () => {
    // The dialog may have been open for long. Only a purge can tell the agent which topic of this name it means.
    if ((await get(path`topics/${name}`)).id !== topic.id) {
      throw new Error("Another topic has this name now, so nothing was deleted.");
    }
    await remove(path`topics/${name}`, purge.checked ? { purge: true, id: topic.id } : {});
    const isGone = purge.checked || kept === 0;
    location.hash = to(["topics"], isGone ? {} : { tab: "deleted" });
    return isGone ? `Deleted ${name} for good.` : `Deleted ${name}.`;
  });
}

/** @param {number | null} kept The milliseconds for which it can be undeleted, if the user may know them. */
function wayBack(kept) {
  const what = "its records, its configs and the offsets of its groups";
  if (kept === null) {
    return notice("warn", "This may be final", "It depends on its config virga.undelete.ms, which you may not see.");
  }
  if (kept === 0) return notice("bad", "This cannot be undone", `Nothing will bring back ${what}.`);
  const until = `This can be undone until ${minute(Date.now() + kept)}`;
  return notice("accent", until, `For ${duration(kept / 1000)}, undeleting it brings back ${what}.`);
}
