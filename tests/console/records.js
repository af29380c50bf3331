// Searching, paging by time and opening records, as Ann, who may read only this topic.

const { readFile } = require("node:fs/promises");
const { join } = require("node:path");
const { AGENT, api, assert, press, scenario, sees, visit } = require("./browser.js");

const MIDNIGHT = Date.parse("2024-05-01T00:00:00+09:00");
const MARKUP = "<img src=x>&.*(";
const LARGE = `${"0123456789".repeat(30_000)} the end`;
const { VIRGA_SCREENSHOTS } = process.env;

function long(number) {
  const bytes = [];
  for (let rest = 2n * BigInt(number); rest || !bytes.length; rest >>= 7n) {
    bytes.push(Number(rest & 127n) | (rest > 127n ? 128 : 0));
  }
  return bytes;
}

/** 600 orders a second apart. The first 360 take turns on six partitions, and the rest are all in one. */
async function furnish() {
  const register = async (subject, schema) =>
    (await api(`/subjects/${subject}/versions`, { schema: JSON.stringify(schema) })).id;
  const fields = [
    { name: "number", type: "long" },
    { name: "price", type: { type: "bytes", logicalType: "decimal", precision: 9, scale: 2 } },
    { name: "placed", type: { type: "long", logicalType: "timestamp-millis" } },
  ];
  const value = await register("orders-value", { type: "record", name: "Order", fields });
  const key = await register("orders-key", "string");
  const framed = (id, ...bytes) => ({ base64: Buffer.from([0, 0, 0, 0, id, ...bytes]).toString("base64") });
  const order = (_, n) => ({
    partition: n < 360 ? n % 6 : 2,
    timestamp: MIDNIGHT + 1000 * n,
    key: framed(key, ...long(`customer-${n % 250}`.length), ...Buffer.from(`customer-${n % 250}`)),
    value: framed(value, ...long(70_000 + n), 4, ...(n === 123 ? [7, 207] : [7, 198]), ...long(MIDNIGHT)),
  });
  const odd = [
    { key: "large", value: LARGE },
    { key: "broken", value: framed(value, 255) },
    { key: "traced", value: "nothing here", headers: [{ name: "trace", value: MARKUP }] },
  ];
  const early = odd.map((record) => ({ ...record, partition: 0, timestamp: MIDNIGHT - 1000 }));
  await api("topics/orders/records", { records: [...early, ...Array.from({ length: 600 }, order)] });
}

scenario(async (open) => {
  await furnish();
  const ann = { httpCredentials: { username: "ann", password: "hers" } };
  const page = await open("/console/#/topics/orders", ann);
  const shoot = (page, name) => VIRGA_SCREENSHOTS && page.screenshot({ path: join(VIRGA_SCREENSHOTS, `${name}.png`) });
  const counting = (first, step, length = 100) => Array.from({ length }, (_, n) => 70_000 + first + n * step);
  async function shows(first, step, length) {
    const expected = counting(first, step, length);
    await sees(page, "details:first-of-type", `"number":${expected[0]},`);
    await sees(page, "details:last-of-type", `"number":${expected.at(-1)},`);
    const values = await page.locator("summary .value").allTextContents();
    assert.deepEqual(
      values.map((text) => JSON.parse(text).number),
      expected,
    );
  }
  async function search(text) {
    await page.getByLabel("Search", { exact: true }).fill(text);
    await press(page, "Show");
  }

  await shows(599, -1);
  await sees(page, "summary", '2024-05-01 00:09:59.000"customer-99"{"number":70599,"price":19.90,');
  await shoot(page, "records-newest");
  for (const first of [499, 399]) {
    await press(page, "Older");
    await shows(first, -1);
  }
  await page.reload();
  await shows(399, -1);
  await press(page, "Newer");
  await shows(499, -1);

  await page.getByLabel("Start at").selectOption("time");
  await page.getByLabel("Local time").fill("2024-05-01T00:02:30");
  await press(page, "Show");
  await shows(150, 1);
  await press(page, "Older");
  await shows(50, 1);
  await page.reload();
  assert.equal(await page.getByLabel("Local time").inputValue(), "2024-05-01T00:02:30");
  await page.getByLabel("Start at").selectOption("offset");
  await page.getByRole("spinbutton", { name: "Offset" }).fill("58");
  await page.getByLabel("Partition").fill("1");
  await press(page, "Show");
  await shows(349, 6, 2);
  await page.getByLabel("Partition").fill("");
  await page.getByLabel("Start at").selectOption("newest");

  await page.getByLabel("Exact key").fill("customer-7");
  await press(page, "Show");
  await shows(507, -250, 3);
  await page.getByLabel("Exact key").fill("");

  await search("19.99");
  await sees(page, ".status", "1 record found · 603 of 603 searched");
  await sees(page, ".notice", "1 record could not be searched as displayed");
  await sees(page, "summary mark", "19.99");
  await page.locator("summary").click();
  await sees(page, "details[open] pre", /"price": 19\.99,\s+"placed": "2024-04-30T15:00:00Z"/);
  await shoot(page, "records-found");
  const searched = page.url();
  await visit(page, "Link to this record");
  await sees(page, "h2", "Partition 3, offset 20");
  await sees(page, "pre", '"number": 70123');
  await shoot(page, "records-one");
  await page.goBack();
  await visit(page, "Open one");
  await sees(page, ".notice", "It is not decoded");
  await page.goto(`${AGENT}/console/#/topics/orders/records?record=3-999`);
  await sees(page, ".notice", "There is no record at this offset");
  await page.goto(searched);

  await search(MARKUP.toUpperCase());
  await sees(page, "summary .header", `trace: ${MARKUP}`);
  assert.equal(await page.locator("main img").count(), 0);
  await page.getByLabel("Match case").check();
  await sees(page, ".records", "No record matches.");

  await search("the end");
  await page.locator("summary").filter({ hasText: "large" }).click();
  await sees(page, "details[open] pre mark", "the end");
  assert.equal(await page.locator("pre").last().textContent(), LARGE);
  const downloading = page.waitForEvent("download");
  await press(page.locator(".part").last(), "Download");
  const download = await downloading;
  assert.equal(download.suggestedFilename(), "orders-0-0-value.txt");
  assert.equal(await readFile(await download.path(), "utf8"), LARGE);

  // Each call gets one record at most, and the third is held back, as if the topic were huge.
  let calls = 0;
  await page.route(/\/records\?/, (route) => {
    if (++calls !== 3)
      route.continue({
        url: route
          .request()
          .url()
          .replace(/limit=\d+/, "limit=1"),
      });
  });
  await search('"customer-7"');
  await sees(page, ".status", /^2 records found · \d+ of 603 searchedStop$/);
  await shoot(page, "records-searching");
  await press(page, "Stop");
  await sees(page, ".status", "stopped");
  await press(page, "Go on");
  await sees(page, ".status", /^3 records found · 603 of 603 searched$/);
  await shows(507, -250, 3);

  const phone = await open(searched.slice(AGENT.length), { ...ann, viewport: { width: 390, height: 1400 } });
  await sees(phone, "summary", "19.99");
  for (const code of await phone.locator("summary code").all()) {
    const isWhole = (it) => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight;
    assert((await code.evaluate(isWhole)) && (await code.boundingBox()).width > 300, await code.textContent());
  }
  await phone.locator("summary").click();
  await sees(phone, "pre", "19.99");
  assert(await phone.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is too wide");
  await shoot(phone, "records-phone");
});
