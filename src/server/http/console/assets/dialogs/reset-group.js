// A reset is previewed first. What is then applied is the preview's offsets, and not the choices that led to them.

import { get, path, post, put } from "../api.js";
import { fill, h } from "../dom.js";
import { ask, choice, field, numberIn, position, wholeNumber } from "../form.js";
import { several } from "../format.js";
import { notice } from "../parts.js";
import { table } from "../table.js";

/** @param {string} group @param {() => void} done */
export function resetGroup(group, done) {
  const partition = wholeNumber({ placeholder: "All", disabled: true });
  const change = () => {
    partition.disabled = !topic.value;
  };
  const topic = choice([["", "All of its topics"]], { change });
  get(path`groups/${group}`).then(
    (/** @type {Group} */ { offsets, without_offset }) => {
      const names = new Set([...offsets, ...without_offset].map((it) => it.topic));
      topic.append(...[...names].sort().map((name) => h("option", { value: name }, name)));
    },
    // The preview says what is wrong.
    () => {},
  );
  const target = position("Move to", [
    ["earliest", "The oldest record"],
    ["latest", "The end"],
  ]);
  const preview = h("div", { class: "stack" });
  /** @type {(rows: Moved[]) => HTMLElement} */
  const moves = table("Preview", "Nothing would move.", [
    { title: "Topic", value: (it) => it.topic },
    { title: "Partition", numeric: true, value: (it) => it.partition },
    { title: "From", numeric: true, value: (it) => it.previous },
    { title: "To", numeric: true, value: (it) => it.offset },
  ]);
  /** @type {Moved[]} */
  let previewed = [];

  function choices() {
    const { kind, offset, time } = target.read();
    const to = kind === "offset" ? { offset } : kind === "time" ? { time } : kind;
    return { topic: topic.value || undefined, partition: numberIn(partition), to };
  }

  /** @param {Moved[]} offsets @param {boolean} hasMembers */
  function show(offsets = [], hasMembers = false) {
    previewed = offsets;
    const warning = notice("warn", "The group has members", "Stop its consumers before you reset it.");
    fill(preview, offsets.length > 0 && [h("p", {}, effect(offsets)), hasMembers && warning, moves(offsets)]);
    preview.closest("form")?.querySelector("button[value=Reset]")?.toggleAttribute("disabled", !offsets.length);
  }

  const row = (/** @type {HTMLElement[]} */ fields) => h("div", { class: "fields", input: () => show() }, fields);
  const content = [
    h("p", { class: "quiet" }, "Preview the new offsets first. The group's consumers will go on from them."),
    row([field("Topic", topic), field("Partition", partition)]),
    row(target.fields),
    preview,
  ];
  ask(`Reset ${group}`, content, {
    async Preview() {
      const asked = choices();
      show();
      const { offsets, has_members } = await post(path`groups/${group}/reset`, { ...asked, dry_run: true });
      if (JSON.stringify(asked) === JSON.stringify(choices())) show(offsets, has_members);
      return undefined;
    },
    async Reset() {
      const offsets = previewed;
      await put(path`groups/${group}/offsets`, { offsets });
      done();
      return `Reset ${several(offsets.length, "partition")}.`;
    },
  });
  show();
}

/** Such as "In 3 partitions, 40 offsets will be read again." @param {Moved[]} moves */
function effect(moves) {
  const steps = moves.map((it) => (it.previous === null ? 0 : it.offset - it.previous));
  const total = (/** @type {number} */ sign) => steps.reduce((sum, step) => sum + Math.max(0, sign * step), 0);
  const fresh = moves.filter((it) => it.previous === null).length;
  const effects = [
    total(-1) > 0 && `${several(total(-1), "offset")} will be read again.`,
    total(1) > 0 && `${several(total(1), "offset")} will be skipped.`,
    fresh > 0 && `The group gets its first offset in ${several(fresh, "partition")}.`,
  ];
  return effects.filter(Boolean).join(" ") || "The offsets stay where they are.";
}
