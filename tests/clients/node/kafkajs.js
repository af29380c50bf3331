// The driver for KafkaJS.

const { randomBytes } = require("node:crypto");
const { createInterface } = require("node:readline");
const { Kafka, logLevel } = require("kafkajs");

async function produce(broker, topic, ...settings) {
  const producer = connect(broker).producer(options(settings));
  await producer.connect();
  const outcomes = [];
  // The client keeps the order of sends only if each waits for the last.
  for await (const fields of input()) {
    const sent = producer.send({ topic, messages: [parse(fields)] });
    outcomes.push(await sent.then(([place]) => place.baseOffset).catch((error) => `failed ${error}`));
  }
  console.log(outcomes.join("\n"));
  await producer.disconnect();
}

async function flood(broker, topic) {
  const producer = connect(broker).producer();
  await producer.connect();
  const messages = Array.from({ length: 100 }, () => ({ value: randomBytes(1024) }));
  for (;;) await producer.send({ topic, messages });
}

async function consume() {
  const members = new Map();
  for await (const [order, name, ...words] of input()) {
    if (order === "join") {
      members.set(name, join(name, ...words));
    } else {
      leave(name, members.get(name));
      members.delete(name);
    }
  }
  for (const [name, joined] of members) leave(name, joined);
}

async function join(name, broker, groupId, topic, ...settings) {
  const consumer = connect(broker).consumer({ groupId, ...options(settings) });
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  await consumer.run({ eachMessage: async (each) => console.log(`${name} record ${each.topic} ${show(each)}`) });
  return consumer;
}

async function leave(name, joined) {
  await (await joined).disconnect();
  console.log(`${name} left`);
}

function connect(broker) {
  // Its own logger writes to the standard output.
  const logCreator = () => (entry) => console.error(JSON.stringify(entry.log));
  return new Kafka({ brokers: [broker], logLevel: logLevel.WARN, logCreator });
}

function options(settings) {
  const pairs = settings.map((setting) => setting.match(/(.*?)=(.*)/));
  return Object.fromEntries(pairs.map(([, name, value]) => [name, JSON.parse(value)]));
}

async function* input() {
  for await (const line of createInterface({ input: process.stdin })) yield line.split(" ");
}

function parse([partition, , timestamp, ...fields]) {
  const [key, value, ...rest] = fields.map((field) => (field === "-" ? null : Buffer.from(field.slice(1), "hex")));
  const headers = {};
  for (let at = 0; at < rest.length; at += 2) headers[rest[at]] = [...(headers[rest[at]] ?? []), rest[at + 1]];
  return { partition: Number(partition), timestamp, key, value, headers };
}

function show({ partition, message }) {
  const pairs = ([name, values]) => [values].flat().flatMap((value) => [Buffer.from(name), value]);
  const fields = [message.key, message.value, ...Object.entries(message.headers).flatMap(pairs)];
  const shown = fields.map((field) => (field === null ? "-" : `x${field.toString("hex")}`));
  return [partition, message.offset, message.timestamp, ...shown].join(" ");
}

const [command, ...words] = process.argv.slice(2);
({ produce, flood, consume })[command](...words);
