// Gives tour.js something to look at on the pages for schemas, tables, imports, roles, quotas and deleted topics.

const { api, until } = require("./browser.js");

const LONG = "finance.reconciliation.settlement_reports.europe_west.enriched_with_exchange_rates.v12";

async function furnish() {
  const fields = [
    { name: "order", type: "string" },
    { name: "customer", type: "int" },
    { name: "carrier", type: ["null", "string"], default: null },
  ];
  const avro = (fields) => ({ schema: JSON.stringify({ type: "record", name: "Shipment", fields }) });
  await api("/subjects/shipments-value/versions", avro(fields.slice(0, 2)));
  await api("/subjects/shipments-value/versions", avro(fields.with(1, { name: "customer", type: "long" })));
  const money = 'syntax = "proto3";\nmessage Money {\n  string currency = 1;\n  int64 cents = 2;\n}\n';
  await api(`/subjects/${LONG}-value/versions`, { schemaType: "PROTOBUF", schema: money });
  const properties = { order: { type: "string" }, customer: { type: "integer" }, total: { type: "number" } };
  await api("/subjects/orders-value/versions", { schemaType: "JSON", schema: JSON.stringify({ properties }) });

  await api("topics/orders/records", { records: [{ partition: 5, value: "no JSON" }] });
  const table = { "virga.table": "true", "virga.table.schema": "latest", "virga.table.commit.ms": "5000" };
  await api("topics/orders/configs", table, "PATCH");
  await api("imports/old/start", {});

  for (const name of ["returns", LONG]) {
    await api("topics", { name, partitions: 3 });
    await api(`topics/${name}/records`, { records: [{ value: "kept" }] });
    await api(`topics/${name}`, null, "DELETE");
  }
  await api("topics", { name: LONG });

  const grant = [
    { operation: "read", resource: "topic", name: "finance.", pattern: "prefixed" },
    { operation: "write", resource: "topic", name: LONG, permission: "deny", host: "10.20.0.0/16" },
  ];
  await api("roles/analysts", { grant, bind: ["User:ann", "Group:finance"] }, "PATCH");
  for (const [entity, rates] of [
    [{ user: null }, { producer_byte_rate: 50 << 20, consumer_byte_rate: 150 << 20 }],
    [{ user: "bob", "client-id": "fraud-detection" }, { consumer_byte_rate: 10 << 20 }],
    [{ ip: "10.20.0.7" }, { connection_creation_rate: 20 }],
  ]) {
    await api("quotas", { entity, rates }, "PATCH");
  }

  await until(async () => (await api("tables")).tables.some((it) => it.rows > 0 && it.rejected_rows > 0));
  await until(async () => (await api("imports/old")).copied_bytes > 0);
}

furnish();
