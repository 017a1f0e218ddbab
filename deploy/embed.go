// Package deploy holds the manifests that install Regatta.
package deploy

import (
	"embed"
	"io/fs"
)

//go:embed crds/*.yaml agent/*.yaml
var agentManifests embed.FS

// AgentManifests returns what a cluster needs before an agent can run in it, as
// YAML files of several documents: the CRDs in crds/, and in agent/ its namespace,
// rights, admission rules and APIService. They expect a Service named
// regatta-system/regatta-agent that leads from port 443 to the agent's API.
func AgentManifests() fs.FS { return agentManifests }
