// A table's page shows its columns as text, what was rejected, and a query for this agent's catalog.

const { AGENT, assert, scenario, sees, visit } = require("./browser.js");

scenario(async (open) => {
  const page = await open("/console", { permissions: ["clipboard-read", "clipboard-write"] });
  await visit(page, "Tables");
  await sees(page, "tr", /orders.*orders.*on/);
  await page.locator('a[href="#/tables/orders"]').click();
  await sees(page, "td", "<img src=x onerror=alert(1)>");
  await sees(page, ".notice", /1 record in the table orders__rejected.*it is not JSON/);
  await page.getByRole("button", { name: "Copy" }).first().click();
  await sees(page, "#toast", "copied");
  const query = await page.evaluate(() => navigator.clipboard.readText());
  assert(query.includes(`ENDPOINT '${AGENT}/iceberg'`) && query.includes('lake.virga."orders"'), query);
});
