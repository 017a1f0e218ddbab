// Package deploy holds the manifests that install Regatta.
package deploy

import (
	"embed"
	"io/fs"
)

// The agent's chart renders these same files, in its release's namespace.
//
//go:embed charts/regatta-agent/manifests
var chart embed.FS

// AgentManifests returns what a cluster needs before an agent can run in it, as
// YAML files of several documents: its namespace, the CRDs in crds/, and in agent/
// its rights, admission rules and APIService. They expect a Service named
// regatta-system/regatta-agent that leads from port 443 to the agent's API.
func AgentManifests() fs.FS {
	manifests, _ := fs.Sub(chart, "charts/regatta-agent/manifests") // fails only for a malformed path
	return manifests
}
