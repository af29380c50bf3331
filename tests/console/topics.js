// A topic's configs and partitions are changed, and it is deleted, brought back and purged.

const { api, assert, press, pressIn, scenario, sees, until, visit } = require("./browser.js");

scenario(async (open) => {
  const config = async (name) => (await api("topics/orders")).configs.find((it) => it.name === name);
  await api("topics", { name: "orders", partitions: 2 });
  await api("topics/orders/records", { records: [{ value: "the first" }] });

  const page = await open("/console/#/topics/payments");
  await visit(page, "1 record");
  await sees(page, "td", "stuck");
  assert(page.url().endsWith("#/transactions?topic=payments"), page.url());

  await visit(page, "Topics");
  await visit(page, "orders");
  await visit(page, "Configs");
  await page.getByRole("searchbox").fill("RETENTION.MS");
  await pressIn(page, /^retention\.ms/, "Edit");
  await page.getByLabel("Value").fill("soon");
  await press(page, "Save");
  await sees(page, "dialog [role=alert]", "retention.ms");
  await page.getByLabel("Value").fill("7200000");
  await sees(page, "dialog small", "2 h");
  await press(page, "Save");
  await sees(page, "tbody tr:first-child", "retention.ms72000002 htopic");
  assert.equal((await config("retention.ms")).value, "7200000");

  await press(page, "Add partitions");
  await page.getByLabel("New total").fill("5");
  await press(page, "Add");
  await sees(page, ".tiles > div", /^Partitions5$/);

  await page.getByRole("searchbox").fill("protected");
  await press(page, "Set another");
  await page.getByRole("textbox", { name: "Name" }).fill("virga.delete.protected");
  await page.getByLabel("Value").fill("true");
  await press(page, "Save");
  await sees(page, "tbody tr:only-child", "truetopic");
  await press(page, "Delete");
  await sees(page, "dialog .notice", "It is protected");
  await pressIn(page, null, "Delete");
  await sees(page, "dialog [role=alert]", "virga.delete.protected");
  await press(page, "Cancel");
  await pressIn(page, "virga.delete.protected", "Edit");
  await page.getByLabel("Go back to the default").check();
  await press(page, "Save");
  await sees(page, ".empty", "Nothing matches");

  await press(page, "Delete");
  const promise = await page.locator("dialog .notice strong").innerText();
  await pressIn(page, null, "Delete");
  await sees(page, "tbody tr:only-child", /^orders5/);
  const promised = Date.parse(`${/^This can be undone until (.*)$/.exec(promise)[1]}+09:00`);
  const { expires_at } = (await api("deleted-topics")).topics[0];
  assert(promised <= expires_at && expires_at - promised < 300_000, `${promise}, and ${expires_at}`);

  await api("topics", { name: "orders" });
  await press(page, "Undelete");
  await pressIn(page, null, "Undelete");
  await page.locator("dialog [role=alert]").waitFor();
  await page.getByRole("textbox", { name: "Name" }).fill("old-orders");
  await pressIn(page, null, "Undelete");
  await sees(page, "h1", "old-orders");
  await sees(page, "summary", "the first");

  await press(page, "Delete");
  await pressIn(page, null, "Delete");
  await pressIn(page, "old-orders", "Purge");
  await pressIn(page, null, "Purge");
  await sees(page, ".empty", "No deleted topic");

  await visit(page, "In use");
  await visit(page, "orders");
  await press(page, "Delete");
  await api("topics/orders?purge=true", null, "DELETE");
  await api("topics", { name: "orders", partitions: 7 });
  await pressIn(page, null, "Delete");
  await sees(page, "dialog [role=alert]", "Another topic has this name now");
  await page.reload();
  await sees(page, ".tiles > div", /^Partitions7$/);

  await press(page, "Add partitions");
  await page.getByLabel("New total").fill("99999999999");
  await press(page, "Add");
  await sees(page, "dialog [role=alert]", "Count is too large: 99999999999");
  // A refusal that comes after its dialog was closed is still told.
  const held = [];
  await page.route("**/orders/partitions", (route) => held.push(route));
  await press(page, "Add");
  await press(page, "Cancel");
  await until(() => held.length);
  await held[0].continue();
  await sees(page, "#toast", "Add partitions to orders: count is too large");

  await press(page, "Delete");
  await page.getByLabel("Purge it at once").check();
  await sees(page, "dialog .notice", "This cannot be undone");
  await pressIn(page, null, "Delete");
  await sees(page, "tbody tr:only-child", "payments");
  assert.deepEqual((await api("deleted-topics")).topics, []);
});
