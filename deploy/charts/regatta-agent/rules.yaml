groups:
  - name: regatta-agent
    rules:
      - alert: RegattaAgentDown
        expr: absent(up{job="regatta-agent"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No agent answers. Games go on, but none is allocated, replaced or added.
          runbook: Read the events and the log of the Pods of deployment/regatta-agent.
      - alert: RegattaAgentFailing
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="regatta-agent"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller {{ $labels.controller }} keeps failing.
          runbook: The leader's log names the object and the cause.
