// Package bounds refuses a request that is too large or too complex before it is decoded.
//
// A limit on bytes is not enough: two bytes can stand for an empty message that takes
// hundreds once it is decoded. So the items are counted first, and nothing is kept of them.
package bounds

import "fmt"

const (
	// uncountedBytes is the size up to which no request can cost much. Nearly all are
	// smaller, and are left to the validation that follows their decoding.
	uncountedBytes = 4 << 10
	maxDepth       = 64
)

// Limits are those of one kind of request.
type Limits struct {
	Bytes int
	// Items bounds each list and map that Fields does not name.
	Items  int
	Fields Fields
	// Objects bounds the nested objects in all, unless it is 0.
	Objects int
}

// Fields are lists and maps, by their names in JSON. A name holds at any depth,
// except within a field that has Fields of its own.
type Fields map[string]Field

// Field is the limits of one list or map. Zero values keep those around it.
type Field struct {
	Items  int
	Fields Fields
}

// TooLargeError is a request with too many bytes.
type TooLargeError struct{ Limit int }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the request is too large: the limit is %d bytes", e.Limit)
}

// TooManyError is a list or a map with too many items.
type TooManyError struct {
	// Path leads to the field, and leaves out the indexes on the way.
	Path  string
	Limit int
}

func (e *TooManyError) Error() string {
	return fmt.Sprintf("%s: Too many: must have at most %d items", e.Path, e.Limit)
}

// within returns the error of a field with that field's name before its path.
func within(name string, err error) error {
	if many, ok := err.(*TooManyError); ok { //nolint:errorlint // the walks wrap nothing
		return &TooManyError{Path: fmt.Sprintf("%.63s.%s", name, many.Path), Limit: many.Limit}
	}
	return err
}

// walk is one count of a request.
type walk struct {
	Limits

	objects, depth int
}

// field returns the limits of the named field, which is among those of scope.
func (w *walk) field(scope Fields, name string) Field {
	field := scope[name]
	if field.Items == 0 {
		field.Items = w.Items
	}
	if field.Fields == nil {
		field.Fields = scope
	}
	return field
}

// enter counts an object, or a list in JSON. If it succeeds, leave must follow.
func (w *walk) enter() error {
	w.objects++
	w.depth++
	switch {
	case w.Objects > 0 && w.objects > w.Objects:
		return fmt.Errorf("the request is too complex: the limit is %d nested objects", w.Objects)
	case w.depth > maxDepth:
		return fmt.Errorf("the request is nested too deeply: the limit is %d", maxDepth)
	}
	return nil
}

func (w *walk) leave() { w.depth-- }
