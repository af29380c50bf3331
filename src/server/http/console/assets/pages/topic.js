import { link as to } from "../address.js";
import { get, path, Refusal } from "../api.js";
import { configsEditor } from "../configs.js";
import { addPartitions, deleteTopic } from "../dialogs/change-topic.js";
import { sendRecord } from "../dialogs/send-record.js";
import { bytes, count, several } from "../format.js";
import { button, heading, link, tabs, tiles, trouble, withBar } from "../parts.js";
import { table } from "../table.js";
import { live } from "../view.js";
import { recordBrowser } from "./records.js";

const TABS = { records: "Records", partitions: "Partitions", configs: "Configs" };

/** The records that consumers with read_committed cannot read until a transaction ends. @param {Partition} partition */
const heldBack = ({ end, stable_end }) => end - stable_end;

/** @type {import("../view.js").Page} */
export function topic(left, name, tab = "records") {
  const tabBar = tabs(
    "Topic",
    Object.entries(TABS).map(([other, title]) => [to(["topics", name, other]), title, other === tab]),
  );
  const transactions = to(["transactions"], { topic: name });
  /** @type {(rows: Partition[]) => HTMLElement} */
  const partitions = table("Partitions", "", [
    { title: "Partition", value: (it) => it.partition },
    { title: "First offset", numeric: true, value: (it) => it.start },
    {
      title: "Stable end",
      numeric: true,
      value: (it) => it.stable_end,
      cell: (it) => (heldBack(it) > 0 ? link(transactions, count(it.stable_end)) : count(it.stable_end)),
    },
    { title: "End", numeric: true, value: (it) => it.end },
    {
      title: "Size",
      numeric: true,
      value: (it) => it.bytes,
      cell: (it, most) => withBar(bytes(it.bytes), it.bytes / most),
    },
  ]);
  const configs = configsEditor(path`topics/${name}/configs`, () => body.reload());
  /** @type {ReturnType<typeof recordBrowser> | undefined} */
  let browser;
  /** @type {Topic | undefined} */
  let loaded;

  /** @param {Topic} topic */
  function content(topic) {
    if (tab === "partitions") return partitions(topic.partitions);
    if (tab !== "configs") {
      browser ??= recordBrowser(left, name);
      return browser.element;
    }
    if (topic.configs) return configs(topic.configs);
    return trouble(new Refusal(403, "This takes DescribeConfigs on the topic."));
  }

  const body = live(left, async (signal) => {
    /** @type {Topic} */
    const topic = await get(path`topics/${name}`, {}, signal);
    loaded = topic;
    for (const action of actions) action.hidden = false;
    const held = topic.partitions.reduce((sum, partition) => sum + heldBack(partition), 0);
    const figures = {
      Partitions: count(topic.partitions.length),
      Records: count(topic.records),
      Size: bytes(topic.bytes),
      "Held by transactions": held > 0 ? link(transactions, several(held, "record")) : "None",
    };
    return [tiles(figures), tabBar, content(topic)];
  });
  const sent = () => {
    body.reload();
    browser?.reload();
  };
  const actions = [
    button("Add partitions", () => loaded && addPartitions(name, loaded.partitions.length, body.reload)),
    button("Delete", () => loaded && deleteTopic(name, loaded)),
    button("Send record", () => sendRecord(name, sent), "primary"),
  ];
  for (const action of actions) action.hidden = true;
  return [heading(name, ...actions), body.element];
}
