import { link as to } from "../address.js";
import { get, path, ROOT } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, duration, several, UNKNOWN } from "../format.js";
import { listing } from "../lists.js";
import { badge, button, card, heading, link, notice, tiles, toast, withBar } from "../parts.js";
import { table } from "../table.js";
import { live } from "../view.js";

/** @type {Record<string, import("../parts.js").Tone>} */
const TONES = { starting: "accent", on: "good", off: "warn" };

/** @type {import("../view.js").Page} */
export function tables(left) {
  /** @type {import("../table.js").Column<IcebergTable>[]} */
  const columns = [
    { title: "Table", value: (it) => it.name, cell: (it) => link(to(["tables", it.name]), it.name) },
    { title: "Topic", value: (it) => it.topic, cell: (it) => link(to(["topics", it.topic]), it.topic) },
    { title: "State", value: (it) => it.state, cell: (it) => badge(it.state, TONES[it.state]) },
    { title: "Rows", numeric: true, value: (it) => it.rows, cell: (it) => count(it.rows) },
    { title: "Size", numeric: true, value: (it) => it.bytes, cell: (it) => bytes(it.bytes) },
    {
      title: "Lag in records",
      numeric: true,
      value: (it) => it.lag_records,
      cell: (it, most) => withBar(count(it.lag_records), it.lag_records / most),
    },
    { title: "Rejected", numeric: true, value: (it) => it.rejected_rows, cell: (it) => count(it.rejected_rows) },
  ];
  const rows = table("Tables", "No topic has the config virga.table=true.", columns);
  const list = listing(left, "tables", 1000, rows);
  return [heading("Tables", list.search), list.element];
}

/** A table's name holds nothing that these languages would take for more than text. @param {string} name */
function queries(name) {
  const catalog = new URL("iceberg", ROOT).href;
  return {
    DuckDB: `ATTACH 'virga' AS lake (TYPE iceberg, ENDPOINT '${catalog}', AUTHORIZATION_TYPE none);
SELECT * FROM lake.virga."${name}" LIMIT 10;`,
    PyIceberg: `from pyiceberg.catalog.rest import RestCatalog
table = RestCatalog("virga", uri="${catalog}").load_table(("virga", "${name}"))
print(table.scan(limit=10).to_arrow())`,
  };
}

/** @param {string} reader @param {string} query */
function queryCard(reader, query) {
  const text = h("pre", { class: "whole" }, query);
  const copy = async () => {
    getSelection()?.selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(query);
      toast("The query is copied.");
    } catch {
      // Browsers give the clipboard only to pages from HTTPS and loopback.
      toast("The query is selected. Copy it with the keyboard.");
    }
  };
  return card([`Query it with ${reader}`, button("Copy", copy, "push")], text);
}

/** @param {IcebergTableDetails} it */
function troubles(it) {
  const reason = it.last_rejection ? ` The last one: ${it.last_rejection}` : "";
  const rejected = `${several(it.rejected_rows, "record")} in the table ${it.name}__rejected.${reason}`;
  const missed = `${several(it.missed_records, "offset")} left the topic before the table had them.`;
  return [
    ...(it.missed_records ? [notice("bad", "Missed", missed)] : []),
    ...(it.rejected_rows ? [notice("warn", "Rejected", rejected)] : []),
    ...it.notices.map((text) => notice("warn", "Partitioning", text)),
  ];
}

/** @type {import("../view.js").Page} */
export function oneTable(left, name) {
  /** @type {(rows: TableColumn[]) => HTMLElement} */
  const columns = table("Columns", "They are shown once it has started, to those who may read the topic.", [
    { title: "Column", value: (it) => it.name },
    { title: "Type", value: (it) => it.type },
    { title: "Field id", numeric: true, value: (it) => it.id },
  ]);
  const cards = Object.entries(queries(name)).map(([reader, query]) => queryCard(reader, query));
  const content = live(left, async (signal) => {
    /** @type {IcebergTableDetails} */
    const it = await get(path`tables/${name}`, {}, signal);
    return [
      tiles({
        State: badge(it.state, TONES[it.state]),
        Topic: link(to(["topics", it.topic]), it.topic),
        Rows: count(it.rows),
        [`Size, in ${several(it.files, "file")}`]: bytes(it.bytes),
        "Lag in records": count(it.lag_records),
        "Last append":
          it.appended_at === null ? UNKNOWN : `${duration(Math.round((Date.now() - it.appended_at) / 1000))} ago`,
      }),
      ...troubles(it),
      ...cards,
      h("small", {}, "A reader also needs the right to read tables/ in the bucket, and a login if this console does."),
      columns(it.columns ?? []),
    ];
  });
  return [heading(name), content.element];
}
