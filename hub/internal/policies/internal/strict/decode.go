package strict

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Decode fills the struct that into points to, by its JSON tags. The type guides
// the reading, so a label written as no or 1.10 stays the text it was.
func (d *Document) Decode(into any) []Problem {
	dec := decoder{doc: d, root: reflect.TypeOf(into).Elem()}
	tree := dec.value(d.root, dec.root, "")
	if len(dec.problems) > 0 {
		return dec.problems
	}
	// Going through JSON runs the types' own decoders, as an API server would.
	data, err := json.Marshal(tree)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return []Problem{d.Problem("", err.Error())}
	}
	d.tree = tree
	return nil
}

// Value returns the map that Decode read at a path of field names, or nil.
func (d *Document) Value(path string) map[string]any {
	value, _ := d.tree.(map[string]any)
	for name := range strings.SplitSeq(path, ".") {
		value, _ = value[name].(map[string]any)
	}
	return value
}

type decoder struct {
	doc      *Document
	root     reflect.Type
	problems []Problem
}

func (d *decoder) fail(path, message string) {
	d.problems = append(d.problems, d.doc.Problem(path, message))
}

func (d *decoder) value(node *yaml.Node, t reflect.Type, path string) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if isNull(node) {
		d.fail(path, "has no value")
		return nil
	}
	if read, isScalar := scalarReader(t); isScalar {
		value, err := readScalar(node, path, read)
		if err != nil {
			d.fail(path, err.Error())
		}
		return value
	}
	switch {
	case t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		return d.list(node, t.Elem(), path)
	case t.Kind() == reflect.Slice:
		d.fail(path, "expected a list, not "+describe(node))
	case node.Kind != yaml.MappingNode:
		d.fail(path, "expected a map, not "+describe(node))
	case t.Kind() == reflect.Map:
		return d.mapping(node, t.Elem(), path)
	default:
		return d.object(node, t, path)
	}
	return nil
}

func (d *decoder) list(node *yaml.Node, item reflect.Type, path string) []any {
	items := make([]any, len(node.Content))
	for i, child := range node.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		d.doc.lines[canonical(at)] = child.Line
		items[i] = d.value(resolve(child), item, at)
	}
	return items
}

func (d *decoder) mapping(node *yaml.Node, item reflect.Type, path string) map[string]any {
	values := map[string]any{}
	for _, e := range d.entries(node, path) {
		at := path + "[" + e.key + "]"
		if isNull(e.value) && item.Kind() == reflect.Struct && len(maps.Collect(Fields(item))) > 0 {
			values[e.key] = map[string]any{} // "players:" declares a list with its defaults
			continue
		}
		values[e.key] = d.value(e.value, item, at)
	}
	return values
}

func (d *decoder) object(node *yaml.Node, t reflect.Type, path string) map[string]any {
	fields := maps.Collect(Fields(t))
	values := map[string]any{}
	for _, e := range d.entries(node, path) {
		switch field, known := fields[e.key]; {
		case !known:
			d.fail(join(path, e.key), explainUnknown(e.key, t, d.root))
		case isNull(e.value): // as in Kubernetes, null is the same as absent
			delete(d.doc.lines, canonical(join(path, e.key)))
		default:
			values[e.key] = d.value(e.value, field.Type, join(path, e.key))
		}
	}
	return values
}

func (d *decoder) entries(node *yaml.Node, path string) []entry {
	entries, problems := entriesOf(node)
	for _, problem := range problems {
		problem.Field = join(path, problem.Field)
		d.problems = append(d.problems, problem)
	}
	for _, e := range entries {
		d.doc.lines[canonical(join(path, e.key))] = e.line
	}
	return entries
}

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
			message := "a key must be a name, not " + describe(key) + "; is this an unfilled template?"
			problems = append(problems, Problem{Line: key.Line, Message: message})
			continue
		case duplicate:
			message := fmt.Sprintf("duplicate key; it is first given on line %d", first)
			problems = append(problems, Problem{Line: key.Line, Field: key.Value, Message: message})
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
				entries = append(entries, e)
				seen[e.key] = e.line
			}
		}
	}
	return entries, problems
}
