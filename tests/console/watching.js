// The sizes of partitions, the plots, and the bill.

const { api, assert, press, scenario, sees, visit } = require("./browser.js");

const MIDNIGHT = Date.parse("2024-05-01T00:00:00+09:00");

scenario(async (open) => {
  const send = (records) => api("topics/orders/records", { records });
  await api("topics", { name: "orders", partitions: 2, configs: { "retention.ms": "-1" } });
  const numbered = (_, n) => ({
    partition: n % 2,
    key: `key-${n % 250}`,
    value: `value-${n}`,
    timestamp: MIDNIGHT + 1000 * n,
  });
  await send(Array.from({ length: 600 }, numbered));

  const page = await open("/console#/topics/orders");
  await visit(page, "Partitions");
  await sees(page, "tbody tr", /^10300300/);

  await visit(page, "Overview");
  await sees(page, ".legend", "In 0 B/s");
  const writing = setInterval(() => send([{ value: "x".repeat(100_000) }]), 300);
  try {
    await sees(page, ".legend", /In [\d.]+ KiB\/s/);
    await sees(page, ".legend", /p99 [\d.]+ m?s/);
  } finally {
    clearInterval(writing);
  }
  assert.doesNotMatch(await page.locator(".columns").innerHTML(), /NaN|Infinity/);

  await visit(page, "Cost");
  await sees(page, "tbody tr", /^PUT.*\$[1-9]/);
  await page.getByLabel("A million PUTs").fill("0");
  await sees(page, "tbody tr", /^PUT.*\$0\.00/);
  await page.reload();
  await sees(page, "tbody tr", /^PUT.*\$0\.00/);
  await press(page, "S3 Express");
  await sees(page, "tbody tr", /^Uploads.*\$(?!0\.00)/);
});
