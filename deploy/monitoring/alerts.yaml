# Prometheus alert rules. See docs/telemetry.md. Each status replica reports the whole fleet, hence max and not sum.
groups:
- name: tender
  rules:
  - alert: TenderPlannerMissing
    expr: absent(tender_events_queued)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No planner leads, so no change is taken in.
      description: Look at the planners' logs, and at whether they reach NATS.
  - alert: TenderStatusMissing
    expr: absent(tender_backlog_units)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No status service reports, so the alerts on units and clusters are blind.
      description: Look at the status service's logs.
  - alert: TenderDeployerMissing
    expr: absent(tender_clusters_served)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No worker has joined, so nothing is deployed.
      description: Run `tender workers`.
  - alert: TenderEventsPileUp
    expr: max(tender_events_queued) > 100
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} events wait for the planner."
      description: Events come faster than the planner judges them, or it cannot write to NATS.
  - alert: TenderTokenExpires
    expr: 0 < max by (token) (tender_token_expiry_timestamp_seconds) - time() < 14 * 86400
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The token {{ $labels.token }} expires within two weeks.
      description: Renew it with `tender token create --replace`, or revoke it.
  - alert: TenderUnitsFailing
    # A unit is Provisioning during each retry, and one scrape that meets it so must not start the wait again.
    expr: sum(max by (state) (max_over_time(tender_units{state=~"Failed|Conflict"}[5m]))) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} units are Failed or in Conflict."
      description: Run `tender status`.
  - alert: TenderRolloutStalled
    expr: sum(max by (shard) (tender_backlog_units)) > 0 unless sum(increase(tender_unit_attempts_total{state=~"Provisioned|Removed"}[15m])) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} units are not done, and none gets done."
      description: Run `tender status`. A unit that has failed, is paused or is held counts too.
  - alert: TenderRolloutsSlow
    expr: histogram_quantile(0.9, sum by (le) (rate(tender_change_to_provisioned_seconds_bucket[30m]))) > 900
    for: 15m
    labels: {severity: info}
    annotations:
      summary: More than a tenth of rollouts take over 15 minutes to reach a cluster.
      description: The trace of a slow unit shows where the time went.
  - alert: TenderPromotionFailed
    expr: sum(max by (phase) (tender_promotions{phase=~"Halted|RollingBack|RolledBack"})) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} promotions have a run that has failed or was aborted."
      description: Run `tender get promotions`.
  - alert: TenderFleetSyncStalled
    expr: sum(max by (reason) (tender_fleetsyncs{reason=~"CommitRefused|FetchFailed"})) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} FleetSyncs have refused a commit, or cannot fetch their repository."
      description: Run `tender status`.
  - alert: TenderUnitsNotReady
    expr: max(tender_units_by_health{health="NotReady"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} Provisioned units have objects that are missing or not ready."
      description: Run `tender get units -A`.
  - alert: TenderClustersUnreachable
    expr: max(tender_clusters_unreachable) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} clusters do not answer."
      description: Run `tender get clusters -A`.
  - alert: TenderClusterRequestsFail
    expr: sum(rate(tender_cluster_requests_total{code=~"429|5.."}[10m])) / sum(rate(tender_cluster_requests_total[10m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: API servers throttle or fail {{ $value | humanizePercentage }} of the requests.
      description: With --metrics-per-cluster, tender_cluster_requests_total tells which.
  - alert: TenderLeasesUnstable
    expr: sum(increase(tender_lease_changes_total{event=~"lost|revoked"}[15m])) > 4
    labels: {severity: warning}
    annotations:
      summary: Workers keep losing their leases.
      description: They crash, lack CPU, or lose their connection to NATS.
