# A Prometheus that sees every cluster through the hub, with one job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules/hub.yaml]

scrape_configs:
  - job_name: regatta-hub
    # Keeps the hub's clustername and namespace, whatever labels the targets have.
    honor_labels: true
    metrics_path: /federate
    params:
      match[]: ['{__name__=~"regatta_.+|process_.+"}']
    # List every replica, not a load balancer: each counts its own allocations.
    static_configs:
      - targets: [hub-1.example:7080, hub-2.example:7080, hub-3.example:7080]
