import { path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { ask, choice, field, numberIn, position, wholeNumber } from "../form.js";
import { several } from "../format.js";
import { table } from "../table.js";

/** @param {string} group @param {string[]} topics @param {() => void} done */
export function resetGroup(group, topics, done) {
  const partition = wholeNumber({ placeholder: "All", disabled: true });
  const change = () => {
    partition.disabled = !topic.value;
  };
  const topic = choice(
    [["", "All of its topics"], ...topics.map((name) => /** @type {[string, string]} */ ([name, name]))],
    { change },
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

  /** @param {boolean} dry_run @returns {Promise<Moved[]>} */
  async function reset(dry_run) {
    const { kind, offset, time } = target.read();
    const to = kind === "offset" ? { offset } : kind === "time" ? { time } : kind;
    const body = { topic: topic.value || undefined, partition: numberIn(partition), to, dry_run };
    return (await post(path`groups/${group}/reset`, body)).offsets;
  }

  const row = (/** @type {HTMLElement[]} */ fields) =>
    h("div", { class: "fields", input: () => fill(preview) }, fields);
  const content = [
    h("p", { class: "quiet" }, "Its consumers must be stopped. They will go on from the new offsets."),
    row([field("Topic", topic), field("Partition", partition)]),
    row(target.fields),
    preview,
  ];
  ask(`Reset ${group}`, content, {
    async Preview() {
      fill(preview, moves(await reset(true)));
      return undefined;
    },
    async Reset() {
      const moved = await reset(false);
      done();
      return `Reset ${several(moved.length, "partition")}.`;
    },
  });
}
