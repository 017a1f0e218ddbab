# A Prometheus inside one cluster, which scrapes both of its agents.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # For federation. The agent's own series have this label already, but `up` has not.
  external_labels: {clustername: eu}

rule_files: [rules/agent.yaml]

scrape_configs:
  - job_name: regatta-agent
    # Keeps a fleet's namespace, whatever labels the targets have.
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [regatta-system]}
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: regatta-agent;http
      # Dashboards made for Agones find its processes by these.
      - {target_label: app, replacement: agones}
      - {target_label: agones_dev_role, replacement: controller}
      - {target_label: multicluster_agones_dev_role, replacement: allocator}
      - {target_label: kubernetes_pod_name, source_labels: [__meta_kubernetes_pod_name], replacement: agones-controller-$1}
