// The answers of the HTTP API, as far as the console uses them. Only the type checker reads this file.

type Place = { topic: string; partition: number };
type Lag = { lag_records: number | null; lag_seconds: number | null };

type Stall = { duty: string; seconds: number; cause: string };
type Agent = {
  id: string;
  fit: boolean;
  answering: boolean;
  listeners: { name: string; node: number; host: string; port: number }[];
  stalls: Stall[];
};
type Status = {
  cluster_id: string;
  version: string;
  metadata_store_up: boolean;
  user: string;
  topics: number;
  partitions: number;
  bytes: number;
  groups: number;
  zones: { zone: string | null; agents: Agent[] }[];
};

type ListedTopic = { name: string; partitions: number; records: number; bytes: number };
type Partition = { partition: number; start: number; end: number; stable_end: number; bytes: number };
type Config = { name: string; value: string | null; source: string; read_only: boolean };
type Topic = { id: string; records: number; bytes: number; partitions: Partition[]; configs: Config[] | null };
type DeletedTopic = {
  name: string;
  id: string;
  partitions: number;
  bytes: number;
  deleted_at: number;
  expires_at: number;
};

type Session = {
  user: string;
  login: "none" | "certificate" | "password" | "token";
  sees_cluster: boolean;
  version: string;
};
type User = { name: string; mechanisms: string[] };
type Right = { permission: string; operation: string; resource: string; name: string; pattern: string; host: string };
type Acl = Right & { principal: string };
type Role = { permissions: Right[]; members: string[] };
type Quota = { entity: Record<string, string | null>; rates: Record<string, number> };

type Payload = {
  size: number;
  text?: string;
  base64?: string;
  clipped?: boolean;
  schema_id?: number;
  display?: string;
  decode_error?: string;
};
type StoredRecord = {
  partition: number;
  offset: number;
  timestamp: number;
  key: Payload | null;
  value: Payload | null;
  headers: { name: string; value: Payload | null }[];
  omitted_headers?: number;
};
type Unsearched = { reason: string; records: number; partition: number; offset: number };
type RecordPage = {
  records: StoredRecord[];
  cursor: string;
  at_end: boolean;
  scanned: number;
  remaining: number;
  skipped: number;
  unsearched: Unsearched[];
  start_cursor?: string;
  behind?: number;
};

type ListedGroup = Lag & { name: string; state: string; protocol: string; topics: string[] };
type Member = { id: string; instance_id: string | null; client_id: string; host: string; assigned: Place[] };
type Committed = Place & Lag & { committed?: number; end: number; stable_end: number };
type Group = Lag & {
  state: string;
  protocol: string;
  members: Member[];
  offsets: Committed[];
  without_offset: Committed[];
  has_pending_offsets: boolean;
};
type Moved = Place & { previous: number | null; offset: number };

type Transaction = {
  transactional_id: string;
  serial: number;
  producer_id: number;
  producer_epoch: number;
  began: number;
  timeout_ms: number;
  partitions: (Place & { first_offset: number | null })[];
  groups: string[];
};

type Schema = {
  subject: string;
  version: number;
  id: number;
  schemaType?: string;
  schema: string;
  references?: { name: string; subject: string; version: number }[];
};

type Connections = Coverage & { total: number; connections: KafkaClient[] };
type KafkaClient = {
  agent: string;
  client_id: string;
  address: string;
  principal: string;
  zone: string | null;
  connected_seconds: number;
  software: { name: string; version: string } | null;
  activity: {
    requests_per_second: number;
    produced_bytes_per_second: number;
    fetched_bytes_per_second: number;
    mean_batch_bytes: number | null;
    most_in_flight: number;
  };
  path: { name: "inline" | "object"; reason: string; message: string } | null;
  advice: { code: string; message: string }[];
  telemetry: { instance_id: string; age_seconds: number; metrics: PushedMetric[]; omitted: number } | null;
};
type PushedMetric = { name: string; labels: Record<string, string>; value: number | null };

type ImportProgress = { name: string; state: string; lag_records: number; copied_bytes: number };
type Import = ImportProgress & {
  copies: number;
  promoted: number;
  bytes_per_second: number;
  seconds_left: number | null;
  halted_partitions: number;
  halts: string[];
  failures: string[];
  found: Record<string, { count: number; problems: string[] }>;
  topics: ImportProgress[];
};

type IcebergTable = {
  name: string;
  topic: string;
  state: string;
  rows: number;
  files: number;
  bytes: number;
  lag_records: number;
  rejected_rows: number;
  missed_records: number;
};
type TableColumn = { id: number; name: string; type: string };
type IcebergTableDetails = IcebergTable & {
  notices: string[];
  appended_at: number | null;
  last_rejection: string | null;
  columns: TableColumn[] | null;
};

type Percentiles = { p50: number; p99: number };
type Rates = {
  produced_bytes_per_second: number;
  produced_records_per_second: number;
  fetched_bytes_per_second: number;
  fetched_records_per_second: number;
  requests_per_second: number;
  errors_per_second: number;
  produce_seconds: Percentiles | null;
  fetch_seconds: Percentiles | null;
};
type AskedAgent = {
  id: string;
  zone: string | null;
  address: string;
  missing: string | null;
  rates?: Rates;
  connections?: number;
};
type Coverage = { missing_agents: number; needs_format: boolean; agents: AskedAgent[] };
type UsageRow = Rates & {
  name: string;
  user?: string;
  dollars: { writing: number; reading: number; across_zones: number; storage: number; total: number };
};
type UsagePoint = Rates & { time: number; puts_per_second: number; gets_per_second: number };
type CostLine = { item: string; quantity: number; price: number; dollars: number };
type Usage = Coverage & {
  measured_seconds: number;
  total: Rates | null;
  bill: { lines: CostLine[]; dollars: number; unassigned_dollars: number; gib_of_unknown_zone: number } | null;
  topics: UsageRow[];
  users: UsageRow[];
  clients: UsageRow[];
  unlisted: { topics: UsageRow; users: UsageRow; clients: UsageRow } | null;
};
