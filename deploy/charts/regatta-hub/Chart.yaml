apiVersion: v2
name: regatta-hub
description: One live view, one allocation endpoint and one placement policy for many clusters of game servers
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
home: https://github.com/regatta-dev/regatta
keywords: [game-servers, agones, multi-cluster]
