# For `promtool test rules`: one agent of each pair is well, and raises nothing.
rule_files: [../../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="v", instance="well"}', values: 1x40 }
      - { series: 'up{job="v", instance="gone"}', values: 1x5 0x35 }
      - { series: 'up{job="other", instance="gone"}', values: 0x40 }
      - { series: 'virga_fit{job="v", instance="well"}', values: 1x40 }
      - { series: 'virga_fit{job="v", instance="gone"}', values: 1x5 stale }
      - { series: 'virga_fit{job="v", instance="ill"}', values: 1x5 0x35 }
      - { series: 'virga_batches_total{job="v", instance="well", outcome="appended"}', values: 0+1000x40 }
      - { series: 'virga_batches_total{job="v", instance="well", outcome="failed"}', values: 0+1x40 }
      - { series: 'virga_batches_total{job="v", instance="ill", outcome="appended"}', values: 0+1000x40 }
      - { series: 'virga_batches_total{job="v", instance="ill", outcome="failed"}', values: 0+100x40 }
      - { series: 'virga_upkeep_errors_total{job="v", instance="well", exported_job="sweep"}', values: 0x30 1x10 }
      - { series: 'virga_upkeep_errors_total{job="v", instance="ill", exported_job="merge"}', values: 0+1x40 }
      - { series: 'virga_journal_position{job="v", instance="well"}', values: 7+9x40 }
      - { series: 'virga_checkpoint_position{job="v", instance="well"}', values: 0+9x40 }
      - { series: 'virga_journal_position{job="idle", instance="well"}', values: 7x40 }
      - { series: 'virga_checkpoint_position{job="idle", instance="well"}', values: 7x40 }
      - { series: 'virga_journal_position{job="stuck", instance="ill"}', values: 7+9x40 }
      - { series: 'virga_checkpoint_position{job="stuck", instance="ill"}', values: 7x40 }
      - { series: 'virga_certificate_expiry_timestamp_seconds{job="v", instance="well"}', values: 0x40 }
      - { series: 'virga_certificate_expiry_timestamp_seconds{job="v", instance="ill"}', values: 86400x40 }
      - { series: 'virga_stalled_seconds{job="v", instance="well", duty="upload"}', values: 0x39 5 }
      - { series: 'virga_stalled_seconds{job="v", instance="ill", duty="upload"}', values: 0+60x40 }
      - { series: 'virga_ledger_diverged{job="v", instance="well"}', values: 0x39 1 }
      - { series: 'virga_ledger_diverged{job="v", instance="ill"}', values: 1x40 }
      - { series: 'virga_checkpoint_backlog_bytes{job="v", instance="well"}', values: 49x40 }
      - { series: 'virga_checkpoint_backlog_bytes{job="v", instance="ill"}', values: 50x40 }
      - { series: 'virga_limit_allowed{job="v", instance="well", limit="backlog-bytes"}', values: 100x40 }
      - { series: 'virga_limit_allowed{job="v", instance="ill", limit="backlog-bytes"}', values: 100x40 }
      - { series: 'virga_limit_used{job="roomy", instance="a", limit="users"}', values: 79x40 }
      - { series: 'virga_limit_allowed{job="roomy", instance="a", limit="users"}', values: 100x40 }
      - { series: 'virga_limit_used{job="tight", instance="a", limit="users"}', values: 80x40 }
      - { series: 'virga_limit_allowed{job="tight", instance="a", limit="users"}', values: 100x40 }
      - { series: 'virga_limit_used{job="full", instance="a", limit="users"}', values: 100x40 }
      - { series: 'virga_limit_allowed{job="full", instance="a", limit="users"}', values: 100x40 }
      - { series: 'virga_database_snapshot_age_transactions{job="v", instance="well"}', values: 50x40 }
      - { series: 'virga_database_snapshot_age_transactions{job="dumped", instance="a"}', values: 0+10000x40 }
      - { series: 'virga_table_lag_seconds{job="fresh", instance="a", table="t"}', values: 60x40 }
      - { series: 'virga_table_missed_records{job="fresh", instance="a", table="t"}', values: 5x40 }
      - { series: 'virga_table_lag_seconds{job="stale", instance="a", table="t"}', values: 3600+60x40 }
      - { series: 'virga_table_missed_records{job="stale", instance="a", table="t"}', values: 0x30 5x10 }
    promql_expr_test:
      - expr: count by (alertname, job, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="VirgaAgentDown", job="v", instance="gone"}', value: 1 }
          - { labels: '{alertname="VirgaAgentUnfit", job="v", instance="ill"}', value: 1 }
          - { labels: '{alertname="VirgaWritesFail", job="v", instance="ill"}', value: 1 }
          - { labels: '{alertname="VirgaUpkeepFails", job="v"}', value: 1 }
          - { labels: '{alertname="VirgaCheckpointsStopped", job="stuck"}', value: 1 }
          - { labels: '{alertname="VirgaCertificateExpires", job="v", instance="ill"}', value: 1 }
          - { labels: '{alertname="VirgaDutyStalled", job="v", instance="ill"}', value: 1 }
          - { labels: '{alertname="VirgaLedgerDiverged", job="v", instance="ill"}', value: 1 }
          - { labels: '{alertname="VirgaBacklogSlowsWrites", job="v", instance="ill"}', value: 1 }
          - { labels: '{alertname="VirgaOldSnapshot", job="dumped"}', value: 1 }
          - { labels: '{alertname="VirgaTableBehind", job="stale"}', value: 1 }
          - { labels: '{alertname="VirgaTableMissedRecords", job="stale"}', value: 1 }
          - { labels: '{alertname="VirgaLimitNear", job="tight"}', value: 1 }
          - { labels: '{alertname="VirgaLimitReached", job="full"}', value: 1 }
