import { get, path, Refusal } from "../api.js";
import { sendRecord } from "../dialogs/send-record.js";
import { h } from "../dom.js";
import { bytes, count, UNKNOWN } from "../format.js";
import { badge, button, heading, tiles, trouble, withBar } from "../parts.js";
import { table } from "../table.js";
import { live } from "../view.js";
import { recordBrowser } from "./records.js";

const TABS = { records: "Records", partitions: "Partitions", configs: "Configs" };

/** @type {import("../view.js").Page} */
export function topic(left, name, tab = "records") {
  const tabs = h(
    "nav",
    { class: "tabs", "aria-label": "Topic" },
    Object.entries(TABS).map(([to, title]) =>
      h("a", { href: path`#/topics/${name}/${to}`, "aria-current": to === tab && "page" }, title),
    ),
  );
  /** @type {(rows: Partition[]) => HTMLElement} */
  const partitions = table("Partitions", "", [
    { title: "Partition", value: (it) => it.partition },
    { title: "First offset", numeric: true, value: (it) => it.start },
    { title: "Stable end", numeric: true, value: (it) => it.stable_end },
    { title: "End", numeric: true, value: (it) => it.end },
    {
      title: "Size",
      numeric: true,
      value: (it) => it.bytes,
      cell: (it, most) => withBar(bytes(it.bytes), it.bytes / most),
    },
  ]);
  /** @type {(rows: Config[]) => HTMLElement} */
  const configs = table("Configs", "", [
    { title: "Name", value: (it) => it.name },
    { title: "Value", value: (it) => it.value, cell: (it) => h("code", { title: it.value }, it.value || UNKNOWN) },
    {
      title: "Set by",
      value: (it) => it.source,
      cell: (it) => badge(it.source, it.source === "default" ? "plain" : "accent"),
    },
  ]);
  /** @type {ReturnType<typeof recordBrowser> | undefined} */
  let browser;

  /** @param {Topic} topic */
  function content(topic) {
    if (tab === "partitions") return partitions(topic.partitions);
    if (tab !== "configs") {
      browser ??= recordBrowser(left, name, topic.partitions.length);
      return browser.element;
    }
    const isDefault = (/** @type {Config} */ config) => Number(config.source === "default");
    if (topic.configs) return configs(topic.configs.toSorted((a, b) => isDefault(a) - isDefault(b)));
    return trouble(new Refusal(403, "This takes DescribeConfigs on the topic."));
  }

  const body = live(left, async (signal) => {
    /** @type {Topic} */
    const topic = await get(path`topics/${name}`, {}, signal);
    const figures = {
      Partitions: count(topic.partitions.length),
      Records: count(topic.records),
      Size: bytes(topic.bytes),
    };
    return [tiles(figures), tabs, content(topic)];
  });
  const sent = () => {
    body.reload();
    browser?.reload();
  };
  return [
    heading(
      name,
      "cluster",
      button("Send record", () => sendRecord(name, sent), "primary"),
    ),
    body.element,
  ];
}
