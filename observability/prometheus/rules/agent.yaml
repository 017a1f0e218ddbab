# Rules for the agents' metrics, in one cluster or gathered from many. docs/reference/alerts.md has the runbooks in full.
groups:
  - name: regatta-agent
    rules:
      - alert: RegattaAgentDown
        expr: max by (clustername) (up{job="regatta-agent"}) == 0 or absent(up{job="regatta-agent"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No agent answers. Games go on, but none is allocated, replaced or added.
          runbook: Read the events and the log of the Pods of deployment/regatta-agent.
      - alert: RegattaAgentLeaderless
        expr: max by (clustername) (regatta_agent_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No agent replica leads. Games go on, but none is allocated, replaced or added.
          runbook: Check the API server, and who holds the Lease regatta-agent.
      - alert: RegattaAgentFailing
        expr: sum by (clustername, controller) (rate(controller_runtime_reconcile_errors_total{job="regatta-agent"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller {{ $labels.controller }} keeps failing.
          runbook: The leader's log names the object and the cause.
      - alert: RegattaAgentStuck
        expr: max by (clustername, check) (agones_healthcheck_status{job="regatta-agent"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent's check {{ $labels.check }} fails.
          runbook: Check the API server's latency. If that is sound, delete the agent's Pod.
      - alert: RegattaAgentCertificateExpiring
        expr: min by (clustername) (regatta_agent_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent's certificate expires in {{ $value | humanizeDuration }}. Admission and new sidecars will then fail.
          runbook: Renew the certificate in --tls-dir, which the agent follows without a restart.
