// The live tail, through a burst, a new partition and a restart of its agent. OTHER is an agent that stays up.

const { writeFile } = require("node:fs/promises");
const { join } = require("node:path");
const { api, assert, scenario, sees, visit } = require("./browser.js");

const { OTHER, SIGNALS, VIRGA_SCREENSHOTS } = process.env;

/** Asks the test that started this for something. */
const signal = (name) => writeFile(join(SIGNALS, name), "");

scenario(async (open) => {
  const send = (partition, ...values) =>
    api(`${OTHER}/virga/v1/topics/orders/records`, { records: values.map((value) => ({ partition, value })) });
  await send(0, "before");
  const page = await open("/console/#/topics/orders");
  const shoot = (name) => VIRGA_SCREENSHOTS && page.screenshot({ path: join(VIRGA_SCREENSHOTS, `${name}.png`) });
  const firstIs = (value) => sees(page, "details:first-of-type .value", new RegExp(`^${value}$`));
  await page.getByLabel("Live tail").check();
  await sees(page, ".status", "Live0 new records");
  await page.locator("summary").click();
  await send(1, "fresh");
  await firstIs("fresh");
  await sees(page, "details[open]", "before");

  await api("topics/orders/partitions", { count: 7 }, "PUT");
  await send(6, "in a new partition");
  await firstIs("in a new partition");

  await signal("stop");
  await sees(page, ".status", "Not live");
  await sees(page, ".notice", "The tail is reconnecting");
  await shoot("tail-away");
  await send(0, "meanwhile");
  await signal("start");
  await firstIs("meanwhile");
  await sees(page, ".status", /^Live3 new records$/);

  await send(2, ...Array.from({ length: 3000 }, (_, n) => `burst-${n}`));
  await firstIs("burst-2999");
  const counts = /([\d,]+) new records · ([\d,]+) skipped/.exec(await page.locator(".status").textContent());
  const [received, skipped] = counts.slice(1).map((text) => Number(text.replace(",", "")));
  assert.equal(received + skipped, 3003);
  await sees(page, ".gap", `${counts[2]} records skipped`);
  await page.locator(".gap").scrollIntoViewIfNeeded();
  await shoot("tail-burst");
  await visit(page, "Read from here");
  await firstIs(`burst-${2800 - skipped}`);

  await page.getByLabel("Search", { exact: true }).fill("NEEDLE");
  await page.getByLabel("Live tail").check();
  await sees(page, ".records", "Waiting for records");
  await send(3, ...Array.from({ length: 3000 }, (_, n) => (n === 1500 ? "a needle" : "hay")));
  await firstIs("a needle");
  await sees(page, ".status", /^Live1 new record$/);
});
