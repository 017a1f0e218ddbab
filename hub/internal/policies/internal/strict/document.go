// Package strict decodes YAML and JSON into Go types, refusing whatever they
// have no place for, and remembers the line of every field.
//
// Documents parses a file into trees of bounded size. Document.Decode then walks
// one beside its Go type, by JSON tags, and collects every problem with its line.
package strict

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxDepth = 64

// Document is one document of a file, known to be of bounded size and depth.
type Document struct {
	root  *yaml.Node
	size  int
	tree  any
	lines map[string]int // by canonical path, filled by Decode and Text
}

// Documents yields the documents of a file that are not empty. The items of a
// list at the top count as documents, which is how JSON holds several. A problem
// ends the sequence.
func Documents(raw string, maxBytes int) iter.Seq2[*Document, *Problem] {
	return func(yield func(*Document, *Problem) bool) {
		text, problem := Normalize(raw)
		if problem != nil {
			yield(nil, problem)
			return
		}
		next := parser(text)
		for {
			top, err := next()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, explainSyntax(err, text))
				}
				return
			}
			for _, root := range rootsOf(top) {
				if doc, problem := newDocument(root, maxBytes); !yield(doc, problem) || problem != nil {
					return
				}
			}
		}
	}
}

func rootsOf(top *yaml.Node) []*yaml.Node {
	switch {
	case top.Kind == yaml.SequenceNode:
		return top.Content
	case isNull(top):
		return nil
	}
	return []*yaml.Node{top}
}

func newDocument(root *yaml.Node, maxBytes int) (*Document, *Problem) {
	doc := &Document{root: resolve(root), lines: map[string]int{"": root.Line}}
	if problem := doc.measure(root, 0, maxBytes); problem != nil {
		return nil, problem
	}
	if doc.root.Kind != yaml.MappingNode {
		return nil, &Problem{Line: root.Line, Message: "expected a document with apiVersion and kind, not " + describe(doc.root)}
	}
	return doc, nil
}

// measure walks a node as its aliases expand it, and stops at the first limit,
// so an alias bomb or an alias of itself costs no more than a large document.
func (d *Document) measure(node *yaml.Node, depth, maxBytes int) *Problem {
	if depth > maxDepth {
		return &Problem{Line: node.Line, Message: fmt.Sprintf("nested more than %d deep", maxDepth)}
	}
	node = resolve(node)
	d.size += len(node.Value) + 2
	if d.size > maxBytes {
		message := fmt.Sprintf("this document exceeds %d KiB once its aliases are expanded", maxBytes>>10)
		return &Problem{Line: d.root.Line, Message: message}
	}
	for _, child := range node.Content {
		if problem := d.measure(child, depth+1, maxBytes); problem != nil {
			return problem
		}
	}
	return nil
}

// Size is about how many bytes the document has with its aliases expanded.
func (d *Document) Size() int { return d.size }

// Text returns a scalar at the top of the document, or "".
func (d *Document) Text(key string) string {
	entries, _ := entriesOf(d.root) // Decode reports what is wrong with them
	for _, e := range entries {
		if e.key == key {
			d.lines[key] = e.line
			return e.value.Value
		}
	}
	return ""
}

// Line returns the line of a field or, if it is absent, of the nearest that encloses it.
func (d *Document) Line(path string) int {
	for path = canonical(path); ; path = path[:max(0, strings.LastIndex(path, "."))] {
		if line, ok := d.lines[path]; ok {
			return line
		}
	}
}

// Has reports whether Decode found a value at a path.
func (d *Document) Has(path string) bool {
	_, ok := d.lines[canonical(path)]
	return ok
}

// Problem places a message at a field.
func (d *Document) Problem(path, message string) Problem {
	return Problem{Line: d.Line(path), Field: path, Message: message}
}

// canonical makes a[b] and a.b the same, since validators write both.
func canonical(path string) string {
	return strings.ReplaceAll(strings.ReplaceAll(path, "[", "."), "]", "")
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a map"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.80q", node.Value)
}
