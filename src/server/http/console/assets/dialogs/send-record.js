import { path, post } from "../api.js";
import { h } from "../dom.js";
import { ask, choice, field, numberIn, pairsIn, wholeNumber } from "../form.js";

/** @param {string} topic @param {() => void} sent */
export function sendRecord(topic, sent) {
  const key = h("input", { placeholder: "None", autocomplete: "off", spellcheck: "false" });
  const partition = wholeNumber({ placeholder: "By the key" });
  const value = h("textarea", { rows: 6, spellcheck: "false" });
  const change = () => {
    value.disabled = form.value === "null";
  };
  const form = choice(
    [
      ["text", "Text"],
      ["base64", "Base64"],
      ["null", "Null (a tombstone)"],
    ],
    { change },
  );
  const headers = h("textarea", { rows: 2, spellcheck: "false" });
  const fields = [
    h("div", { class: "fields" }, field("Key", key), field("Partition", partition), field("Send as", form)),
    field("Value", value),
    field("Headers", headers, "One name=value a line."),
  ];
  ask(`Send a record to ${topic}`, fields, {
    async Send() {
      const record = {
        key: key.value || null,
        value: value.disabled
          ? null
          : { [form.value]: form.value === "text" ? value.value : value.value.replace(/\s/g, "") },
        headers: pairsIn(headers).map(([name, value]) => ({ name, value })),
        partition: numberIn(partition),
      };
      const { offsets } = await post(path`topics/${topic}/records`, { records: [record] });
      sent();
      return `Written to partition ${offsets[0].partition} at offset ${offsets[0].offset}.`;
    },
  });
}
