import { link as to } from "../address.js";
import { get, path } from "../api.js";
import { bytes, count, duration, throughput } from "../format.js";
import { badge, heading, link, notice, tiles, withBar } from "../parts.js";
import { table } from "../table.js";
import { live } from "../view.js";

/** @type {Record<string, import("../parts.js").Tone>} */
const TONES = { copying: "accent", promoted: "good", stopped: "warn", halted: "bad" };

/** @type {import("../table.js").Column<ImportProgress>[]} */
const PROGRESS_COLUMNS = [
  { title: "State", value: (it) => it.state, cell: (it) => badge(it.state, TONES[it.state]) },
  {
    title: "Lag in records",
    numeric: true,
    value: (it) => it.lag_records,
    cell: (it, most) => withBar(count(it.lag_records), it.lag_records / most),
  },
  { title: "Copied", numeric: true, value: (it) => it.copied_bytes, cell: (it) => bytes(it.copied_bytes) },
];

/** @param {Import} it */
const problemsOf = (it) =>
  Object.entries(it.found).flatMap(([kind, { problems }]) => problems.map((problem) => ({ kind, problem })));

/** @type {import("../view.js").Page} */
export function imports(left) {
  /** @type {import("../table.js").Column<Import>[]} */
  const columns = [
    { title: "Source", value: (it) => it.name, cell: (it) => link(to(["imports", it.name]), it.name) },
    ...PROGRESS_COLUMNS,
    { title: "Time left", numeric: true, value: (it) => it.seconds_left, cell: (it) => duration(it.seconds_left) },
    {
      title: "Problems",
      numeric: true,
      value: (it) => it.halted_partitions + it.failures.length + problemsOf(it).length,
    },
  ];
  const rows = table("Imports", "No agent has a --source to import from.", columns);
  const list = live(left, async (signal) => [rows((await get("imports", {}, signal)).imports)]);
  return [heading("Imports"), list.element];
}

/** @type {import("../view.js").Page} */
export function oneImport(left, name) {
  /** @type {import("../table.js").Column<ImportProgress>[]} */
  const columns = [
    { title: "Topic", value: (it) => it.name, cell: (it) => link(to(["topics", it.name]), it.name) },
    ...PROGRESS_COLUMNS,
  ];
  const topics = table("Topics", "No topic has a copy.", columns);
  /** @type {(rows: {kind: string, problem: string}[]) => HTMLElement} */
  const problems = table("Not copied", "Nothing has been left out.", [
    { title: "Kind", value: (it) => it.kind },
    { title: "Not copied", value: (it) => it.problem },
  ]);
  const content = live(left, async (signal) => {
    /** @type {Import} */
    const it = await get(path`imports/${name}`, {}, signal);
    return [
      tiles({
        State: badge(it.state, TONES[it.state]),
        "Lag in records": count(it.lag_records),
        Speed: throughput(it.bytes_per_second),
        "Time left": duration(it.seconds_left),
        Promoted: `${count(it.promoted)} of ${count(it.promoted + it.copies)}`,
      }),
      ...it.failures.map((failure) => notice("warn", "Trying again", failure)),
      ...it.halts.map((halt) => notice("bad", "Halted", halt)),
      topics(it.topics),
      problems(problemsOf(it)),
    ];
  });
  return [heading(name), content.element];
}
