// The transaction `writer` is open in the topic of the group `billing`, and `reader` has offsets for that group.

const { api, assert, press, scenario, sees } = require("./browser.js");

const stillOpen = async () => (await api("transactions")).transactions.map((it) => it.transactional_id);

scenario(async (open) => {
  const page = await open("/console/#/transactions");
  await sees(page, "tbody tr:nth-child(2)", "");
  await page.getByRole("searchbox").fill("PAYM");
  await sees(page, "tbody tr:only-child", /^writer/);
  await page.reload();
  await sees(page, "tbody tr:only-child", /^writer/);

  await page.goto(page.url().replace(/#.*/, "#/groups/billing"));
  await page.locator(".notice").getByRole("link", { name: "payments" }).click();
  assert(page.url().endsWith("#/transactions?topic=payments"), page.url());
  await sees(page, "tbody tr:only-child", /^writer/);
  await press(page, "Abort");
  assert.deepEqual(await stillOpen(), ["reader", "writer"]);
  await press(page, "Abort transaction");
  await sees(page, ".empty", "No open transactions");
  assert.deepEqual(await stillOpen(), ["reader"]);

  await page.goBack();
  await page.getByRole("link", { name: "an open transaction" }).click();
  await page.getByRole("link", { name: "reader" }).click();
  await sees(page, "table[aria-label=Groups]", "billing");
  await press(page, "Abort");
  await press(page, "Abort transaction");
  await sees(page, ".empty", "No open transactions");
  await page.goto(page.url().replace(/#.*/, "#/groups/billing"));
  await sees(page, ".tiles > div", "Lag in records");
  assert.equal(await page.locator("main .notice").count(), 0);
});
