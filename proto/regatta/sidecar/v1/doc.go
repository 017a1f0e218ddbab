// Package sidecarv1 is the protocol between a sidecar and the agent.
package sidecarv1
