// What changed between two versions of a subject, at an address that can be shared.

const { api, assert, scenario, sees, visit } = require("./browser.js");

scenario(async (open) => {
  for (const fields of ["int32 a = 1;", "int64 a = 1;", "int64 a = 1;\n// <img src=x>\nstring b = 2;"]) {
    const schema = `syntax = "proto3";\nmessage M {\n${fields}\n}\n`;
    await api("/subjects/Shop.orders-value/versions", { schemaType: "PROTOBUF", schema });
  }
  await api("/subjects/other/versions", { schema: '"int"' });

  const page = await open("/console/#/schemas?search=shop.ORD");
  await sees(page, "tbody tr:only-child", "Shop.orders-valueProtobuf3");
  await visit(page, "Shop.orders-value");
  await visit(page, "Changes");
  const changed = () => page.locator("del, ins").allInnerTexts();
  await sees(page, "ins", "string b");
  assert.deepEqual(await changed(), ["+// <img src=x>", "+string b = 2;"]);
  await page.getByLabel("Compared with").selectOption("1");
  await sees(page, "del", "int32");
  await page.reload();
  await sees(page, "del", "int32");
  assert.deepEqual(await changed(), ["-int32 a = 1;", "+int64 a = 1;", "+// <img src=x>", "+string b = 2;"]);
});
