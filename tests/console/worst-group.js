// The group that is furthest behind is the last of GROUP_COUNT by name.

const { assert, press, scenario, sees } = require("./browser.js");

const groups = Number(process.env.GROUP_COUNT);
const worst = new RegExp(`^Search.events-${String(groups - 1).padStart(5, "0")}.*orders100`);

scenario(async (open) => {
  const page = await open("/console/#/groups");
  await sees(page, ".pager", `of ${groups.toLocaleString("en-US")}`);
  await press(page, "Lag in records");
  await sees(page, "tbody tr:first-child", worst);

  await page.getByRole("searchbox").fill("search.events-00");
  await sees(page, ".pager", "of 1,000");
  await page.reload();
  await sees(page, ".pager", "of 1,000");
  await sees(page, "th[aria-sort=descending]", "Lag in records");
  assert.equal(await page.getByRole("searchbox").inputValue(), "search.events-00");
  await page.getByRole("searchbox").fill("absent");
  await sees(page, ".empty", "Nothing matches “absent”.");
});
