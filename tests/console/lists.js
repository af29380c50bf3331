// A list of 30,000 topics is sorted as a whole, and its search, order and page are in the address.

const { assert, press, scenario, sees, visit } = require("./browser.js");

scenario(async (open) => {
  const page = await open("/console/#/topics");
  const search = page.getByRole("searchbox");
  await sees(page, ".pager", "1–50 of 30,000");
  assert.equal(await page.locator("tbody tr").count(), 50);
  // The API gives 10,000 at a time, and this one comes in its last answer.
  await press(page, "Partitions");
  await sees(page, "tbody tr:first-child", "topic-27777");

  await search.fill("topic-277");
  await sees(page, ".pager", "1–50 of 100");
  await press(page, "Name");
  await press(page, "Name");
  await press(page, "Next");
  async function isAsItWasLeft(page) {
    await sees(page, ".pager", "51–100 of 100");
    await sees(page, "tbody tr:first-child", "topic-27749");
    await sees(page, "th[aria-sort=descending]", "Name");
    assert.equal(await page.getByRole("searchbox").inputValue(), "topic-277");
  }
  await isAsItWasLeft(page);
  await visit(page, "topic-27749");
  await sees(page, "h1", "topic-27749");
  await page.goBack();
  await isAsItWasLeft(page);
  await page.reload();
  await isAsItWasLeft(page);
  await isAsItWasLeft(await open(`/console/${new URL(page.url()).hash}`));

  await search.fill("a&b=?#/%");
  await sees(page, ".empty", "Nothing matches “a&b=?#/%”.");
  await page.reload();
  await sees(page, ".empty", "Nothing matches “a&b=?#/%”.");

  // An address that somebody edited by hand still shows the list.
  const edited = await open("/console/#/topics?search=topic-2777&topics.sort=colour&topics.page=-3.5e99");
  await sees(edited, "tbody tr:first-child", "topic-27770");

  // An agent that hangs never fails a request. What is shown must not pass for fresh.
  await edited.route("**/virga/v1/topics?*", () => {});
  await sees(edited, ".notice", /slow to answer.*What is shown here is from 20/);
});
