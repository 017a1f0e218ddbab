groups:
  - name: regatta-hub
    rules:
      - alert: RegattaHubDown
        expr: absent(up{job="regatta-hub"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No hub answers. Clusters keep their last placement, and allocate only by themselves.
          runbook: Read the events and the log of the Pods of statefulset/regatta-hub.
      - alert: RegattaClusterSilent
        expr: max by (clustername) (regatta_cluster_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The cluster {{ $labels.clustername }} is silent, and gets no matches.
          runbook: Its agent's log says why it cannot reach the hub, or its API server.
      - alert: RegattaEtcdLost
        expr: min(regatta_request_ids_durable) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The hub has lost etcd. It allocates from memory, and refuses policy changes.
          runbook: Check etcd's health and disk, and the hub's log.
