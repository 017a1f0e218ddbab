# For 'promtool test rules'.
rule_files: [../rules/agent.yaml]
evaluation_interval: 1m

tests:
  - name: an agent is down when both replicas are, whatever other clusters do
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="regatta-agent", clustername="eu"}', values: 0x9}
      - {series: 'up{instance="b", job="regatta-agent", clustername="eu"}', values: 1x4 0x4}
      - {series: 'up{instance="a", job="regatta-agent", clustername="us"}', values: 1x9}
    promql_expr_test:
      - eval_time: 6m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 8m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RegattaAgentDown", clustername="eu"}', value: 1}

  - name: an agent with no Pod is down
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="regatta-agent", clustername="eu"}', values: 1x4 stale}
    promql_expr_test:
      - eval_time: 4m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 8m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RegattaAgentDown", job="regatta-agent"}', value: 1}

  - name: one leader is enough
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="regatta-agent", clustername="eu"}', values: 1x30}
      - {series: 'regatta_agent_leader{instance="a", job="regatta-agent", clustername="eu"}', values: 0x9}
      - {series: 'regatta_agent_leader{instance="b", job="regatta-agent", clustername="eu"}', values: 1x4 0x4}
    promql_expr_test:
      - eval_time: 6m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 8m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RegattaAgentLeaderless", clustername="eu"}', value: 1}

  - name: a controller that keeps failing, and not one that fails now and then
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="regatta-agent", clustername="eu"}', values: 1x30}
      - {series: 'controller_runtime_reconcile_errors_total{instance="a", job="regatta-agent", clustername="eu", controller="fleet"}', values: 0+60x30}
      - {series: 'controller_runtime_reconcile_errors_total{instance="a", job="regatta-agent", clustername="eu", controller="gameserver"}', values: 0+1x30}
    promql_expr_test:
      - eval_time: 20m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RegattaAgentFailing", clustername="eu", controller="fleet"}', value: 1}

  - name: a check that keeps failing
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="regatta-agent", clustername="eu"}', values: 1x30}
      - {series: 'agones_healthcheck_status{instance="a", job="regatta-agent", clustername="eu", check="fleet-workerqueue"}', values: 0x4 1x9}
    promql_expr_test:
      - eval_time: 9m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 11m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RegattaAgentStuck", clustername="eu", check="fleet-workerqueue"}', value: 1}

  - name: a certificate gives 7 days of notice
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="regatta-agent", clustername="eu"}', values: 1x30}
      - {series: 'regatta_agent_certificate_expiry_timestamp_seconds{instance="a", job="regatta-agent", clustername="eu"}', values: 691200x11 518400x18}
    promql_expr_test:
      - eval_time: 11m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 23m
        expr: max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RegattaAgentCertificateExpiring", clustername="eu"}', value: 1}
