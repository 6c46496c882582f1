# Other controllers export controller-runtime's names too. Joining with trimtab_problems keeps a rule to Trimtab's.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabDown
        expr: count by (job) (last_over_time(trimtab_problems[1h])) unless count by (job) (trimtab_problems)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No instance of {{ $labels.job }} answers.
          description: Its controllers do nothing. If it was removed on purpose, this ends within the hour.
      - alert: TrimtabNoLeader
        expr: sum by (job, name) (leader_election_master_status and on (job, instance) trimtab_problems) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No instance holds the Lease {{ $labels.name }}.
          description: Its controllers do nothing. Look at who holds the Lease, and at the instances' logs.
      - alert: TrimtabNotReady
        expr: trimtab_problems > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not ready."
          description: A watch is down, a right is missing, a reconcile is stuck or a controller stands down. /readyz lists the causes.
      - alert: TrimtabStandingDown
        expr: trimtab_standing_down == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} stands down, because another program does its job."
          description: /readyz names that program. Turn one of the two off, and the other carries on.
      - alert: TrimtabReconcilesFailing
        expr: |
          sum by (job, controller) (rate(controller_runtime_reconcile_errors_total[5m]) and on (job, instance) trimtab_problems)
            / sum by (job, controller) (rate(controller_runtime_reconcile_total[5m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the reconciles of {{ $labels.controller }} fail."
          description: trimtab status shows its last error.
      - alert: TrimtabBacklog
        expr: sum by (job, controller) (workqueue_depth and on (job, instance) trimtab_problems) > 100
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.controller }} has {{ $value }} keys waiting."
          description: trimtab status names the setting that holds it back.
      - alert: TrimtabConfigRefused
        expr: trimtab_config_last_reload_successful == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses its config file."
          description: It runs with the last good one, and would not start again with this one. Its log has the faults.
      - alert: TrimtabAwaitingRestart
        expr: trimtab_config_awaiting_restart > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} changed settings that are not in force."
          description: They need a restart. trimtab status names them.
