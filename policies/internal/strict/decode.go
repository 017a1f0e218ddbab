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
