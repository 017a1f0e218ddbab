package strict

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Fields yields a struct's fields by JSON name, those of inlined structs included.
func Fields(t reflect.Type) iter.Seq2[string, reflect.StructField] {
	return func(yield func(string, reflect.StructField) bool) {
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case name == "" && field.Anonymous:
				for name, inner := range Fields(field.Type) {
					if !yield(name, inner) {
						return
					}
				}
			case name != "" && name != "-" && !yield(name, field):
				return
			}
		}
	}
}

// explainUnknown says what was probably meant by a field that t lacks.
func explainUnknown(name string, t, root reflect.Type) string {
	names := slices.Sorted(maps.Keys(maps.Collect(Fields(t))))
	if _, isTypo := nearest(name, names); !isTypo {
		if homes := homesOf(name, root, "", 3); len(homes) == 1 {
			return "unknown field here; did you mean " + homes[0] + "?"
		}
	}
	return "unknown field; " + Suggest(name, names)
}

// homesOf finds where a name is valid near the top of a document: a field in
// the wrong place is usually a slip of indentation.
func homesOf(name string, t reflect.Type, path string, depth int) (homes []string) {
	if t.Kind() != reflect.Struct || depth == 0 {
		return nil
	}
	for child, field := range Fields(t) {
		if child == name && depth < 3 {
			homes = append(homes, join(path, child))
		}
		homes = append(homes, homesOf(name, field.Type, join(path, child), depth-1)...)
	}
	return homes
}

func join(path, name string) string {
	if path == "" || name == "" {
		return path + name
	}
	return path + "." + name
}
