// Users, ACLs, roles and quotas are added, changed and removed.

const { AGENT, api, assert, press, pressIn, scenario, sees, visit } = require("./browser.js");

async function statusAs(password, path) {
  const authorization = `Basic ${Buffer.from(`ann:${password}`).toString("base64")}`;
  return (await fetch(`${AGENT}/virga/v1/${path}`, { headers: { authorization } })).status;
}

scenario(async (open) => {
  await api("topics", { name: "orders" });
  const page = await open("/console/#/users");
  const type = (label, text) => page.locator("dialog").getByLabel(label).fill(text);
  const tick = (name) => page.getByRole("checkbox", { name, exact: true }).click();
  const name = page.getByRole("textbox", { name: "Name", exact: true });
  async function confirm(button) {
    await pressIn(page, null, button);
    await page.locator("dialog").waitFor({ state: "detached" });
  }

  await press(page, "Add user");
  await name.fill("admin");
  await type("Password", "hers");
  await type("Once more", "her");
  await press(page, "Save");
  await sees(page, "dialog [role=alert]", "differ");
  await type("Once more", "hers");
  await press(page, "Save");
  await sees(page, "dialog [role=alert]", "There is a user admin already");
  await name.fill("ann");
  await confirm("Save");
  assert.equal(await statusAs("hers", "topics/orders"), 403);
  // The list is drawn anew while the keyboard is on a button, which every row has.
  await page.locator("tr", { hasText: /^ann/ }).getByRole("button", { name: "Set password" }).focus();
  await api("users/adam", { password: "his" }, "PUT");
  await sees(page, "tbody tr", /^adam/);
  await page.keyboard.press("Enter");
  assert.equal(await page.locator("dialog h2").innerText(), "Set the password of ann");
  await type("Password", "new");
  await type("Once more", "new");
  await confirm("Save");
  assert.equal(await statusAs("hers", "topics"), 401);

  await page.locator("tr", { hasText: /^ann/ }).getByRole("link", { name: "ACLs" }).click();
  await press(page, "Add ACLs");
  await type("Principal", "User:ann");
  await name.fill("ord");
  await page.getByLabel("Pattern").selectOption("prefixed");
  await press(page, "Save");
  await sees(page, "dialog [role=alert]", "at least one operation");
  await tick("read");
  await tick("write");
  await confirm("Save");
  assert.equal(await statusAs("new", "topics/orders/records"), 200);
  // Saving one as it is must not remove it.
  await pressIn(page, "read", "Edit");
  await confirm("Save");
  assert.equal(await statusAs("new", "topics/orders/records"), 200);
  await pressIn(page, "read", "Edit");
  await page.getByRole("combobox", { name: "Permission" }).selectOption("deny");
  await confirm("Save");
  await pressIn(page, "write", "Remove");
  await confirm("Remove");
  const denial = { resource: "topic", name: "ord", pattern: "prefixed", operation: "read", permission: "deny" };
  assert.deepEqual((await api("acls")).acls, [{ ...denial, principal: "User:ann", host: "*" }]);

  await visit(page, "Roles");
  await press(page, "Create role");
  await page.getByRole("textbox", { name: "Role" }).fill("on-call");
  await page.getByLabel("Resource").selectOption("cluster");
  await tick("describe");
  await confirm("Create");
  await press(page, "Add member");
  await type("Member", "User:ann");
  await confirm("Add");
  assert.equal(await statusAs("new", "status"), 200);
  await press(page, "Grant");
  await name.fill("*");
  await tick("describe");
  await confirm("Save");
  await pressIn(page, "kafka-cluster", "Revoke");
  await confirm("Revoke");
  assert.deepEqual([await statusAs("new", "status"), await statusAs("new", "topics/orders")], [403, 200]);
  await pressIn(page, "User:ann", "Remove");
  await confirm("Remove");
  assert.equal(await statusAs("new", "topics/orders"), 403);
  await press(page, "Delete role");
  await confirm("Delete");
  await sees(page, ".empty", "There are no roles");

  await visit(page, "Quotas");
  await press(page, "Add quota");
  await page.locator("dialog select").selectOption("user client-id");
  await type("Which user", "ann");
  await type("Writing", "1048576");
  await confirm("Save");
  await pressIn(page, "user ann, each client id1 MiB/s", "Edit");
  await type("Writing", "");
  await type("Reading", "2048");
  await confirm("Save");
  const entity = { user: "ann", "client-id": null };
  assert.deepEqual((await api("quotas")).quotas, [{ entity, rates: { consumer_byte_rate: 2048 } }]);
  await pressIn(page, "2 KiB/s", "Remove");
  await confirm("Remove");
  await sees(page, ".empty", "There are no quotas");

  await visit(page, "Users");
  await pressIn(page, /^ann/, "Delete");
  await confirm("Delete");
  assert.equal(await statusAs("new", "topics"), 401);
});
