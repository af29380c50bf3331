// Whatever clients name or write stays text, and a page of another origin gets nowhere.

const { once } = require("node:events");
const { createServer } = require("node:http");
const { AGENT, api, assert, press, scenario, sees, showsAsText, visit } = require("./browser.js");

const { NAME } = process.env;

async function fromAnotherOrigin(browser) {
  const site = createServer((_, response) =>
    response.setHeader("content-type", "text/html").end(`<iframe src="${AGENT}/console/"></iframe>`),
  );
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  assert.match(page.frames()[1].url(), /^chrome-error:/);
  await page.evaluate(
    (url) => fetch(url, { method: "POST", mode: "no-cors", body: '{"schema": "\\"int\\""}' }),
    `${AGENT}/subjects/planted/versions`,
  );
  await page.close();
  assert.deepEqual(await api("/subjects?subjectPrefix=planted"), []);
}

scenario(async (open, browser) => {
  const schema = {
    type: "record",
    name: "r",
    doc: NAME,
    fields: [
      { name: "text", type: "string" },
      { name: "big", type: "long" },
    ],
  };
  const { id } = await api(`/subjects/${encodeURIComponent(NAME)}/versions`, { schema: JSON.stringify(schema) });
  const framed = (...bytes) => ({ base64: Buffer.from([0, 0, 0, 0, id, ...bytes]).toString("base64") });
  const largestLong = [0xfe, ...Array(8).fill(0xff), 1];
  const records = [
    { key: "markup", value: NAME, headers: [{ name: NAME, value: NAME }] },
    { key: "unseen", value: "a\u202eb\u001b[2J\u0000" },
    { key: "binary", value: { base64: "/wD+" } },
    { key: "long", value: "x".repeat(500_000) },
    { key: "decoded", value: framed(2 * NAME.length, ...Buffer.from(NAME), ...largestLong) },
    { key: "broken", value: framed(0xff) },
    { key: NAME, value: null },
  ];
  await api("topics/payments/records", { records });

  const page = await open("/console/#/topics/payments");
  for (const [key, ...texts] of [
    ["markup", `Header ${NAME}`],
    ["unseen", "a\\u202eb\\u001b[2J\\u0000"],
    ["binary", "hexadecimal", "ff 00 fe"],
    ["long", "488 KiB", "Download"],
    ["decoded", `"text": ${JSON.stringify(NAME)}`, '"big": 9223372036854775807'],
    ["broken", "It is not decoded"],
  ]) {
    await page.locator("summary").getByText(key, { exact: true }).click();
    for (const text of texts) await sees(page, "details[open] > div", text);
  }
  await showsAsText(page, "pre", NAME);
  await press(page, "Send record");
  await page.getByLabel("Headers").fill("<img>");
  await press(page, "Send");
  await sees(page, "dialog [role=alert]", "<img>");
  await press(page, "Cancel");

  for (const section of ["Transactions", "Clients", "Groups"]) {
    await visit(page, section);
    await sees(page, "h1", section);
    await showsAsText(page, "td", NAME);
  }
  await visit(page, NAME);
  await sees(page, "td", "payments");
  await showsAsText(page, "h1", NAME);
  await visit(page, "Schemas");
  await visit(page, NAME);
  await sees(page, "pre", JSON.stringify(NAME));
  await showsAsText(page, "h1", NAME);
  for (const address of [`topics/${encodeURIComponent(NAME)}`, "%", "constructor"]) {
    await visit(page, "Agents");
    await sees(page, ".badge", "Serving");
    await page.goto(`${AGENT}/console/#/${address}`);
    await page.getByRole("alert").or(page.getByText("no such page")).waitFor();
  }

  await fromAnotherOrigin(browser);
});
