# Prometheus alert rules. They expect one job for each cluster; see docs/metrics.md.
groups:
  - name: virga
    rules:
      - alert: VirgaAgentDown
        expr: up == 0 and on (job, instance) last_over_time(virga_fit[1d])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: "Restart or replace it. Its clients have moved, if another agent is left."
      - alert: VirgaAgentUnfit
        expr: virga_fit == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} takes no clients"
          description: "`virga status` and its log say what has stalled, and why. Or run `virga doctor` on its machine."
      - alert: VirgaDutyStalled
        expr: virga_stalled_seconds > 60
        labels: { severity: critical }
        annotations:
          summary: "The duty {{ $labels.duty }} has stalled on {{ $labels.instance }}"
          description: "`virga status` and its log give the cause. It recovers by itself once that is gone. See docs/operating.md."
      - alert: VirgaLimitNear
        expr: max by (job, limit) (virga_limit_used / virga_limit_allowed) >= 0.8 < 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The cluster is near its limit of {{ $labels.limit }}"
          description: "Make room, or raise it with `virga limit`. See docs/limits.md."
      - alert: VirgaLimitReached
        expr: max by (job, limit) (virga_limit_used / virga_limit_allowed) >= 1
        labels: { severity: critical }
        annotations:
          summary: "The cluster has reached its limit of {{ $labels.limit }}"
          description: "It refuses what would add to it. Make room, or raise it with `virga limit`. See docs/limits.md."
      - alert: VirgaDatabaseUnreachable
        expr: virga_metadata_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach PostgreSQL"
          description: "It accepts no writes until it can. Run `virga doctor` on its machine."
      - alert: VirgaOldSnapshot
        expr: max by (job) (virga_database_snapshot_age_transactions) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "An old snapshot keeps PostgreSQL from cleaning up"
          description: "Virga's tables grow until it ends. `virga doctor` names its holder."
      - alert: VirgaWritesFail
        expr: >-
          sum by (job, instance) (rate(virga_batches_total{outcome="failed"}[5m]))
          / sum by (job, instance) (rate(virga_batches_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 1% of batches fail on {{ $labels.instance }}"
          description: "Producers are retrying. Its log says whether the bucket or the database is at fault."
      - alert: VirgaWritesSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(virga_produce_seconds_bucket[5m]))) > 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The slowest 1% of writes take over 2 s"
          description: "The dashboard's write stages show where the time goes."
      - alert: VirgaWriteMemoryFull
        expr: avg_over_time(virga_write_memory_bytes[5m]) / virga_write_memory_limit_bytes > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is slowing producers down"
          description: "Add agents, or raise --memory."
      - alert: VirgaReadsFail
        expr: rate(virga_read_errors_total[5m]) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Fetches keep failing on {{ $labels.instance }}"
          description: "Its log names the object. If the bucket is well, run `virga verify`."
      - alert: VirgaBucketErrors
        expr: sum by (job, operation) (rate(virga_bucket_errors_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The bucket operation {{ $labels.operation }} keeps failing"
          description: "Run `virga doctor`."
      - alert: VirgaDatabaseWentBack
        expr: increase(virga_ledger_reloads_total{reason="rewound"}[30m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The database went back in time"
          description: "Acknowledged records may be lost. See docs/backup.md, and fail over only to a synchronous standby."
      - alert: VirgaDatabaseBehindBucket
        expr: virga_database_behind_bucket == 1
        labels: { severity: critical }
        annotations:
          summary: "The database is older than the bucket"
          description: "Nothing is being deleted. See docs/storage.md."
      - alert: VirgaLedgersDisagree
        expr: increase(virga_ledger_disagreements_total[30m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} reached another ledger than its peers"
          description: "This is a bug. See docs/upgrading.md."
      - alert: VirgaLedgerDiverged
        expr: virga_ledger_diverged == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The ledger of {{ $labels.instance }} still differs from its peers'"
          description: "It takes no clients, and stores and deletes nothing. See docs/upgrading.md."
      - alert: VirgaBacklogSlowsWrites
        expr: virga_checkpoint_backlog_bytes >= on (job, instance) virga_limit_allowed{limit="backlog-bytes"} / 2
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} slows writes down, because checkpoints are far behind"
          description: "At twice this backlog, writes stop. `virga status` says why checkpoints fail."
      - alert: VirgaCheckpointsStopped
        expr: max by (job) (virga_checkpoint_position) < max by (job) (virga_journal_position offset 5m)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No checkpoint has been written for ten minutes"
          description: "Agents' memory and the journal grow meanwhile. `virga status` says why."
      - alert: VirgaBackupLags
        expr: max by (job) (virga_backup_lag_seconds) > 15
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The backup is falling behind"
          description: "A restore would lose more than 15 s. Look for failed backups in the logs."
      - alert: VirgaMergingLags
        expr: max by (job) (virga_merge_lag_seconds) > 900
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Merging is over 15 minutes behind"
          description: "Add agents, raise --upkeep-rate, or look for damage with `virga verify`."
      - alert: VirgaTableBehind
        expr: min by (job, table) (virga_table_lag_seconds) > 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The table {{ $labels.table }} is over an hour behind"
          description: "Retention waits for it only until virga.table.max.wait.ms. See `virga table describe`, and the logs."
      - alert: VirgaTableMissedRecords
        expr: max by (job, table) (delta(virga_table_missed_records[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Records left their topic before the table {{ $labels.table }} had them"
          description: "The table lacks them for good. Raise virga.table.max.wait.ms or the topic's retention."
      - alert: VirgaUpkeepFails
        expr: sum by (job, exported_job) (increase(virga_upkeep_errors_total[10m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: "The upkeep job {{ $labels.exported_job }} keeps failing"
          description: "The logs say why."
      - alert: VirgaCacheDiskFails
        expr: rate(virga_disk_cache_errors_total[10m]) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: "The cache disk of {{ $labels.instance }} is full or failing"
          description: "Consumers that are behind cost more bucket requests. Free the disk, or lower --cache-size."
      - alert: VirgaCertificateExpires
        expr: (virga_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week"
          description: "Replace its files. The agent reloads them."
