# Unit tests of alerts.yaml, for `promtool test rules`. Each alert is silent at first, and then fires.
rule_files: [alerts.yaml]
tests:
- name: a leader that goes away
  interval: 1m
  input_series:
  - {series: 'tender_events_queued', values: 0x10 stale}
  alert_rule_test:
  - {alertname: TenderPlannerMissing, eval_time: 14m}
  - alertname: TenderPlannerMissing
    eval_time: 17m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No planner leads, so no change is taken in.
        description: Look at the planners' logs, and at whether they reach NATS.
- name: a status service that goes away
  interval: 1m
  input_series:
  - {series: 'tender_backlog_units', values: 0x10 stale}
  alert_rule_test:
  - {alertname: TenderStatusMissing, eval_time: 14m}
  - alertname: TenderStatusMissing
    eval_time: 17m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No status service reports, so the alerts on units and clusters are blind.
        description: Look at the status service's logs.
- name: the last worker goes away
  interval: 1m
  input_series:
  - {series: 'tender_clusters_served{instance="a"}', values: 3x2 stale}
  - {series: 'tender_clusters_served{instance="b"}', values: 3x10 stale}
  alert_rule_test:
  - {alertname: TenderDeployerMissing, eval_time: 14m}
  - alertname: TenderDeployerMissing
    eval_time: 17m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No worker has joined, so nothing is deployed.
        description: Run `tender workers`.
- name: a burst passes, and a pile stays
  interval: 1m
  input_series:
  - {series: 'tender_events_queued', values: 500x5 0x5 500x20}
  alert_rule_test:
  - {alertname: TenderEventsPileUp, eval_time: 15m}
  - alertname: TenderEventsPileUp
    eval_time: 25m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: 500 events wait for the planner.
        description: Events come faster than the planner judges them, or it cannot write to NATS.
- name: two replicas count once, and a retry starts no new wait
  interval: 1m
  input_series:
  - {series: 'tender_units{state="Failed",instance="a"}', values: 2x7 0 2x20}
  - {series: 'tender_units{state="Failed",instance="b"}', values: 2x7 0 2x20}
  - {series: 'tender_units{state="Pending",instance="a"}', values: 9x30}
  alert_rule_test:
  - {alertname: TenderUnitsFailing, eval_time: 10m}
  - alertname: TenderUnitsFailing
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: 2 units are Failed or in Conflict.
        description: Run `tender status`.
- name: a backlog is fine while it moves
  interval: 1m
  input_series:
  - {series: 'tender_backlog_units', values: 7x120}
  - {series: 'tender_unit_attempts_total{state="Provisioned"}', values: 0+1x60 60x60}
  - {series: 'tender_unit_attempts_total{state="Failed"}', values: 0+1x120}
  alert_rule_test:
  - {alertname: TenderRolloutStalled, eval_time: 70m}
  - alertname: TenderRolloutStalled
    eval_time: 110m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: 7 units are not done, and none gets done.
        description: Run `tender status`. A unit that has failed, is paused or is held counts too.
- name: rollouts turn slow
  interval: 1m
  input_series:
  - {series: 'tender_change_to_provisioned_seconds_bucket{le="900"}', values: 0+1x60 60x60}
  - {series: 'tender_change_to_provisioned_seconds_bucket{le="3600"}', values: 0+1x120}
  - {series: 'tender_change_to_provisioned_seconds_bucket{le="+Inf"}', values: 0+1x120}
  alert_rule_test:
  - {alertname: TenderRolloutsSlow, eval_time: 60m}
  - alertname: TenderRolloutsSlow
    eval_time: 90m
    exp_alerts:
    - exp_labels: {severity: info}
      exp_annotations:
        summary: More than a tenth of rollouts take over 15 minutes to reach a cluster.
        description: The trace of a slow unit shows where the time went.
- name: workloads that start are not ready for a while
  interval: 1m
  input_series:
  - {series: 'tender_units_by_health{health="NotReady"}', values: 4x5 0x5 1x30}
  - {series: 'tender_units_by_health{health="Ready"}', values: 9x45}
  alert_rule_test:
  - {alertname: TenderUnitsNotReady, eval_time: 20m}
  - alertname: TenderUnitsNotReady
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: 1 Provisioned units have objects that are missing or not ready.
        description: Run `tender get units -A`.
- name: a failed promotion counts once, until a new run starts
  interval: 1m
  input_series:
  - {series: 'tender_promotions{instance="a",phase="Progressing"}', values: 1x9 0x9 1x9}
  - {series: 'tender_promotions{instance="a",phase="RolledBack"}', values: 0x9 1x9 0x9}
  - {series: 'tender_promotions{instance="b",phase="RolledBack"}', values: 0x9 1x9 0x9}
  alert_rule_test:
  - {alertname: TenderPromotionFailed, eval_time: 5m}
  - alertname: TenderPromotionFailed
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: 1 promotions have a run that has failed or was aborted.
        description: Run `tender get promotions`.
  - {alertname: TenderPromotionFailed, eval_time: 25m}
- name: a stalled FleetSync counts once, whichever its reason
  interval: 1m
  input_series:
  - {series: 'tender_fleetsyncs{instance="a",reason="Synced"}', values: 2x19 3x9}
  - {series: 'tender_fleetsyncs{instance="a",reason="FetchFailed"}', values: 1x4 0x24}
  - {series: 'tender_fleetsyncs{instance="a",reason="CommitRefused"}', values: 0x4 1x14 0x9}
  - {series: 'tender_fleetsyncs{instance="b",reason="CommitRefused"}', values: 0x4 1x14 0x9}
  alert_rule_test:
  - {alertname: TenderFleetSyncStalled, eval_time: 5m}
  - alertname: TenderFleetSyncStalled
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: 1 FleetSyncs have refused a commit, or cannot fetch their repository.
        description: Run `tender status`.
  - {alertname: TenderFleetSyncStalled, eval_time: 25m}
- name: clusters that stay away
  interval: 1m
  input_series:
  - {series: 'tender_clusters_unreachable{instance="a"}', values: 3x20}
  - {series: 'tender_clusters_unreachable{instance="b"}', values: 3x20}
  alert_rule_test:
  - {alertname: TenderClustersUnreachable, eval_time: 5m}
  - alertname: TenderClustersUnreachable
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: 3 clusters do not answer.
        description: Run `tender get clusters -A`.
- name: a read that finds nothing is no failure
  interval: 1m
  input_series:
  - {series: 'tender_cluster_requests_total{code="404"}', values: 0+30x90}
  - {series: 'tender_cluster_requests_total{code="503"}', values: 0x30 10+10x60}
  alert_rule_test:
  - {alertname: TenderClusterRequestsFail, eval_time: 30m}
  - alertname: TenderClusterRequestsFail
    eval_time: 70m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: API servers throttle or fail 25% of the requests.
        description: With --metrics-per-cluster, tender_cluster_requests_total tells which.
- name: one crash is no alarm, nor are workers that join
  interval: 1m
  input_series:
  - {series: 'tender_lease_changes_total{event="taken"}', values: 0+1x60}
  - {series: 'tender_lease_changes_total{event="revoked"}', values: 0x5 1x24 2+1x30}
  alert_rule_test:
  - {alertname: TenderLeasesUnstable, eval_time: 15m}
  - alertname: TenderLeasesUnstable
    eval_time: 45m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Workers keep losing their leases.
        description: They crash, lack CPU, or lose their connection to NATS.
- name: a token whose end comes near
  interval: 1m
  input_series:
  - {series: 'tender_token_expiry_timestamp_seconds{token="ci"}', values: 1210200x30}
  - {series: 'tender_token_expiry_timestamp_seconds{token="ended"}', values: 1x30}
  alert_rule_test:
  - {alertname: TenderTokenExpires, eval_time: 9m}
  - alertname: TenderTokenExpires
    eval_time: 20m
    exp_alerts:
    - exp_labels: {severity: warning, token: ci}
      exp_annotations:
        summary: The token ci expires within two weeks.
        description: Renew it with `tender token create --replace`, or revoke it.
