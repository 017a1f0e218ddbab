apiVersion: v2
name: regatta-agent
description: Runs dedicated game servers in one cluster, with or without a Regatta hub
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
home: https://github.com/regatta-dev/regatta
keywords: [game-servers, agones, multi-cluster]
