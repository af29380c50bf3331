// A stalled duty shows on the first page, and its cause stays text.

const { assert, scenario, sees, visit } = require("./browser.js");

scenario(async (open) => {
  const page = await open("/console");
  await sees(page, ".notice", /Work has stalled on 1 agent: .*checkpoint/);
  await visit(page, "See why");
  await sees(page, ".notice", /“checkpoint” has stalled for \d/);
  await sees(page, ".notice", process.env.CAUSE);
  assert.equal(await page.locator(".notice img").count(), 0);
});
