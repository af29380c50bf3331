// The whole cluster's usage, from an agent that has no client of its own, and then with the other agent frozen.

const { api, assert, scenario, sees, showsAsText, until, visit } = require("./browser.js");

const { NAME, OTHER_PID, OTHER_ADDRESS } = process.env;

scenario(async (open) => {
  await until(async () => (await api("usage/history")).points.some((point) => point.produced_bytes_per_second > 0));
  const page = await open("/console", { viewport: { width: 390, height: 800 } });
  const line = await page.getByRole("img", { name: "Throughput over time" }).locator("g path").nth(1).getAttribute("d");
  assert(/,(?!100\b)\d/.test(line), `the plot is empty on opening: ${line}`);

  await page.goto(`${page.url().split("#")[0]}#/cost`);
  await sees(page, "tbody tr", /^orders.*\$[1-9]/);
  await page.getByLabel("List", { exact: true }).selectOption("clients");
  await showsAsText(page, "td a", NAME);
  await page.reload();
  await showsAsText(page, "td a", NAME);
  await visit(page, NAME);
  await sees(page, "h1", "Clients");
  await showsAsText(page, "td", NAME);
  await sees(page, "td small", OTHER_ADDRESS);
  await sees(page, "[aria-label='Pushed metrics'] tr", /queue\.time.*1\.5/);

  await page.setViewportSize({ width: 1280, height: 800 });
  await visit(page, "Agents");
  await sees(page, ".entry", "1 connection");
  process.kill(Number(OTHER_PID), "SIGSTOP");
  await sees(page, ".notice", "Its heartbeats have stopped");
  await sees(page, ".entry", new RegExp(`${OTHER_ADDRESS}.*Missing`));
  for (const section of ["Overview", "Clients", "Cost"]) {
    await visit(page, section);
    await sees(page, "h1", section);
    await sees(page, ".notice", `1 agent missing from these figures${OTHER_ADDRESS}`);
  }
});
