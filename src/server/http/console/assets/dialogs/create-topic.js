import { link as to } from "../address.js";
import { post } from "../api.js";
import { h } from "../dom.js";
import { ask, field, numberIn, pairsIn, textBox, wholeNumber } from "../form.js";

export function createTopic() {
  const name = textBox({ required: true });
  const partitions = wholeNumber({ min: 1, placeholder: "The cluster's default" });
  const configs = h("textarea", { rows: 3, placeholder: "retention.ms=86400000", spellcheck: "false" });
  const fields = [
    field("Name", name),
    field("Partitions", partitions),
    field("Configs", configs, "One name=value a line."),
  ];
  ask("Create a topic", fields, {
    async Create() {
      const topic = name.value.trim();
      await post("topics", {
        name: topic,
        partitions: numberIn(partitions),
        configs: Object.fromEntries(pairsIn(configs)),
      });
      location.hash = to(["topics", topic]);
      return `Created ${topic}.`;
    },
  });
}
