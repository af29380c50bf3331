import { get } from "../api.js";
import { h } from "../dom.js";
import { field } from "../form.js";
import { dollars, duration, rough, several } from "../format.js";
import { button, card, heading, scope, tiles, withBar } from "../parts.js";
import { table } from "../table.js";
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
const STORAGE_KEY = "virga.prices";

/** @type {import("../view.js").Page} */
export function cost(left) {
  /** @type {Record<string, string>} */
  let prices = Object.fromEntries(new URLSearchParams(localStorage.getItem(STORAGE_KEY) ?? ""));
  /** @param {Record<string, string>} fresh */
  function setPrices(fresh) {
    prices = fresh;
    localStorage.setItem(STORAGE_KEY, String(new URLSearchParams(prices)));
    bill.reload();
  }

  const inputs = Object.keys(ITEMS).map((name) => {
    const input = h("input", { type: "number", name, min: 0, max: 1e6, step: "any", value: prices[name] });
    input.addEventListener("input", () => input.validity.valid && setPrices({ ...prices, [name]: input.value }));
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
    { title: "Measured on", value: (it) => it.scope, cell: (it) => scope(it.scope) },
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

  const bill = live(left, async (signal) => {
    /** @type {Cost} */
    const cost = await get("cost", prices, signal);
    for (const input of inputs.filter((input) => input !== document.activeElement)) {
      input.value = String(cost.lines.find((line) => line.item === input.name)?.price);
    }
    const unknown = `${rough(cost.gib_of_unknown_zone)} GiB a month to and from clients that name no zone`;
    return [
      tiles({
        "This agent's traffic, a month": dollars(cost.agent_dollars),
        [`${several(cost.agents, "agent")} like this, with storage`]: dollars(cost.cluster_dollars),
        "Measured since its start, over": duration(cost.measured_seconds),
      }),
      lines(cost.lines),
      h("small", {}, `Left out: machines, the database, backups and objects that await deletion, and ${unknown}.`),
      editor,
    ];
  });
  return [heading("Cost", "agent"), bill.element];
}
