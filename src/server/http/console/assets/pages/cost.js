import { get } from "../api.js";
import { h } from "../dom.js";
import { field } from "../form.js";
import { dollars, duration, rough } from "../format.js";
import { option } from "../lists.js";
import { button, card, heading, subheading, tiles, withBar } from "../parts.js";
import { table } from "../table.js";
import { breakdown, keepPrices, missingNotice, prices } from "../usage.js";
import { live } from "../view.js";

/** @type {Record<string, {title: string, unit: string, price: string}>} */
const ITEMS = {
  million_puts: { title: "PUT and LIST requests", unit: "million", price: "A million PUTs" },
  million_gets: { title: "GET requests", unit: "million", price: "A million GETs" },
  gib_uploaded: { title: "Uploads to the bucket", unit: "GiB", price: "A GiB uploaded" },
  gib_downloaded: { title: "Downloads from the bucket", unit: "GiB", price: "A GiB downloaded" },
  gib_across_zones: { title: "Clients in other zones", unit: "GiB", price: "A GiB across zones" },
  gib_stored: { title: "Stored records", unit: "GiB", price: "A GiB for a month" },
};
/** In us-east-1, October 2026. The agent's defaults are those of S3 Standard. */
const EXPRESS = {
  million_puts: "1.13",
  million_gets: "0.03",
  gib_uploaded: "0.0032",
  gib_downloaded: "0.0006",
  gib_stored: "0.11",
};
/** @type {[string, string][]} */
const WINDOWS = [
  ["hour", "By the last hour"],
  ["minute", "By the last minute"],
];

/** @param {string} title @param {keyof UsageRow["dollars"]} part @returns {import("../table.js").Column<UsageRow>} */
const share = (title, part) => ({
  title,
  numeric: true,
  value: (it) => it.dollars[part],
  cell: (it) => dollars(it.dollars[part]),
});

/** @type {import("../view.js").Page} */
export function cost(left) {
  const reload = () => all.reload();
  /** @param {Record<string, string>} fresh */
  function setPrices(fresh) {
    keepPrices(fresh);
    reload();
  }

  const inputs = Object.keys(ITEMS).map((name) => {
    const input = h("input", { type: "number", name, min: 0, max: 1e6, step: "any", value: prices()[name] });
    input.addEventListener("input", () => input.validity.valid && setPrices({ ...prices(), [name]: input.value }));
    return input;
  });
  const editor = card(
    [
      "Prices in dollars",
      h(
        "span",
        { class: "row push" },
        button("S3 Standard", () => setPrices({})),
        button("S3 Express", () => setPrices(EXPRESS)),
      ),
    ],
    h(
      "div",
      { class: "fields entry" },
      inputs.map((input) => field(ITEMS[input.name].price, input)),
    ),
  );
  /** @type {(rows: CostLine[]) => HTMLElement} */
  const lines = table("Cost", "", [
    { title: "Item", value: (it) => ITEMS[it.item].title },
    {
      title: "In a month",
      numeric: true,
      value: (it) => it.quantity,
      cell: (it) => `${rough(it.quantity)} ${ITEMS[it.item].unit}`,
    },
    {
      title: "Cost",
      numeric: true,
      value: (it) => it.dollars,
      cell: (it, most) => withBar(dollars(it.dollars), it.dollars / most),
    },
  ]);

  const measure = option("Measure", "window", WINDOWS, reload);
  const parts = [share("Writing", "writing"), share("Reading", "reading"), share("Across zones", "across_zones")];
  const rows = breakdown((kind) => (kind === "topics" ? [...parts, share("Storage", "storage")] : parts), reload);
  const overRows = subheading("Shares", ...rows.controls);
  const rule =
    "Requests to the bucket are shared by bytes written, except consumers' GETs, which are shared by bytes read.";

  const all = live(left, async (signal) => {
    /** @type {Usage} */
    const usage = await get("usage", { ...rows.query(), window: measure.value, sort: "dollars" }, signal);
    const [{ bill }, shares] = [usage, [overRows, ...rows.show(usage), h("small", {}, rule)]];
    if (!bill) return [missingNotice(usage), ...shares];
    for (const input of inputs.filter((input) => input !== document.activeElement)) {
      input.value = String(bill.lines.find((line) => line.item === input.name)?.price);
    }
    const unknown = `${rough(bill.gib_of_unknown_zone)} GiB a month to and from clients that name no zone`;
    return [
      missingNotice(usage),
      tiles({
        "A month": dollars(bill.dollars),
        "Of that, charged to nobody": dollars(bill.unassigned_dollars),
        "Measured over": duration(usage.measured_seconds),
      }),
      lines(bill.lines),
      h("small", {}, `Left out: machines, the database, the storage of backups and tables, and ${unknown}.`),
      ...shares,
      editor,
    ];
  });
  return [heading("Cost", measure), all.element];
}
