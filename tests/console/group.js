// Two groups read `orders`, and have no offset in its partition 1. One has a member, and the other has none.

const { api, assert, fits, press, scenario, sees, visit } = require("./browser.js");

const committed = async (group) => (await api(`groups/${group}`)).offsets.map((it) => it.committed);

scenario(async (open) => {
  const page = await open("/console/#/groups/running", { viewport: { width: 390, height: 844 } });
  const reset = page.getByRole("button", { name: "Reset", exact: true });
  await sees(page, ".tiles > div", /^Lag in records5,000$/);
  await sees(page, "tbody tr", /^orders1None yet5,0005,000/);
  await fits(page);

  await press(page, "Reset offsets");
  assert(await reset.isDisabled());
  await press(page, "Preview");
  await sees(page, "dialog", "10 offsets will be read again. The group gets its first offset in 1 partition.");
  await sees(page, "dialog .notice", "The group has members");
  await reset.click();
  await sees(page, "dialog [role=alert]", "stop its consumers first");
  await press(page, "Cancel");
  assert.deepEqual(await committed("running"), [10]);

  await page.goto(page.url().replace("running", "stopped"));
  await sees(page, "h1", "stopped");
  await press(page, "Reset offsets");
  await press(page, "Preview");
  await sees(page, "dialog", "4 offsets will be read again.");
  await page.getByLabel("Move to").selectOption("The end");
  assert(await reset.isDisabled(), "a preview outlasts the choices that it was made for");
  await press(page, "Preview");
  await sees(page, "dialog tbody tr", /^orders1–5,000$/);
  await api("topics/orders/records", { records: [{ partition: 1, value: "after the preview" }] });
  await reset.click();
  await sees(page, "[role=status]", "Reset 2 partitions.");
  assert.deepEqual(await committed("stopped"), [10, 5000]);

  await visit(page, "Configs");
  await page.getByRole("searchbox").fill("consumer.session");
  await sees(page, "tbody tr:only-child", "consumer.session.timeout.ms");
  await press(page, "Edit");
  await page.getByLabel("Value").fill("1");
  await press(page, "Save");
  await sees(page, "dialog [role=alert]", "45000");
  await page.getByLabel("Value").fill("50000");
  await press(page, "Save");
  await sees(page, "tbody tr", /50000.*group/);
  await page.reload();
  await sees(page, "tbody tr:only-child", /50000.*group/);

  await press(page, "Delete group");
  await press(page, "Delete");
  await sees(page, "tbody tr:only-child", /^running/);
});
