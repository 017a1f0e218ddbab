package kubeapi

import (
	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/regatta-dev/regatta/internal/bounds"
)

const (
	// maxYAMLBytes is low because YAML cannot be counted without being parsed,
	// which takes up to a hundred times its size. Kubernetes's clients send JSON.
	maxYAMLBytes = 64 << 10
	// nodeBytes is what each value counts for beside its text.
	nodeBytes = 16
)

// yamlToJSON refuses a body whose aliases would make it larger than limit.
func yamlToJSON(body []byte, limit int) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(body, &document); err != nil {
		return nil, err
	}
	if roomAfter(&document, limit) < 0 {
		return nil, &bounds.TooLargeError{Limit: limit}
	}
	return kubeyaml.YAMLToJSON(body)
}

// roomAfter takes a node's size, with its aliases expanded, from room. It stops once that is negative.
func roomAfter(node *yaml.Node, room int) int {
	room -= nodeBytes + len(node.Value)
	if node.Alias != nil && room >= 0 {
		return roomAfter(node.Alias, room)
	}
	for i := 0; i < len(node.Content) && room >= 0; i++ {
		room = roomAfter(node.Content[i], room)
	}
	return room
}
