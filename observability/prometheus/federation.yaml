# A Prometheus that gathers the agents' metrics from each cluster's own Prometheus (cluster.yaml).
global:
  scrape_interval: 15s
  evaluation_interval: 15s

scrape_configs:
  - job_name: regatta-clusters
    # Keeps clustername, job and instance as each cluster has them.
    honor_labels: true
    # With the source's timestamps, an old leader's counts would be added to the new one's for five minutes.
    honor_timestamps: false
    metrics_path: /federate
    params:
      match[]: ['{job="regatta-agent"}']
    static_configs:
      - targets: [prometheus.eu.example:9090, prometheus.us.example:9090]
