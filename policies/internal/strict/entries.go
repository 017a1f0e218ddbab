package strict

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// entry is one key of a map and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node // never an alias
}

// entriesOf lists a map's own entries and then those that "<<" merges in. The
// problems it returns name only the key.
func entriesOf(node *yaml.Node) (entries []entry, problems []Problem) {
	seen := map[string]int{}
	var merged []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		first, duplicate := seen[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			problems = append(problems, Problem{Line: key.Line, Message: "a key must be a name, not " + describe(key) + "; is this an unfilled template?"})
			continue
		case duplicate:
			problems = append(problems, Problem{Line: key.Line, Field: key.Value, Message: fmt.Sprintf("duplicate key; it is first given on line %d", first)})
			continue
		case key.ShortTag() != "!!merge":
			entries = append(entries, entry{key: key.Value, line: key.Line, value: value})
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
		seen[key.Value] = key.Line
	}

	for _, source := range merged {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			problems = append(problems, Problem{Line: seen["<<"], Message: "<< merges maps, not " + describe(source)})
			continue
		}
		inherited, faults := entriesOf(source)
		problems = append(problems, faults...)
		for _, e := range inherited {
			if _, overridden := seen[e.key]; !overridden {
				entries, seen[e.key] = append(entries, e), e.line
			}
		}
	}
	return entries, problems
}
