package placement

import (
	"reflect"
	"testing"
	"time"
)

// A field that Equal overlooked would be decided, and never stored.
func TestEveryFieldOfAnAssignmentMakesPlacementsDiffer(t *testing.T) {
	assignment := &Assignment{}
	changed := &Placement{Clusters: map[string]*Assignment{"eu": assignment}}
	blank := &Placement{Clusters: map[string]*Assignment{"eu": {}}}
	eachField(reflect.ValueOf(assignment).Elem(), func(name string, field reflect.Value) {
		if fill(t, field); changed.Equal(blank) || blank.Equal(changed) {
			t.Errorf("%s makes no difference", name)
		}
		if field.SetZero(); !changed.Equal(blank) {
			t.Fatalf("they still differ once %s is put back", name)
		}
	})
	if changed.Frozen = true; changed.Equal(blank) || blank.Equal(nil) {
		t.Error("only the assignments make a difference")
	}
}

func eachField(record reflect.Value, visit func(name string, field reflect.Value)) {
	for description, field := range record.Fields() {
		if field.Kind() == reflect.Struct && field.Type() != reflect.TypeFor[time.Time]() {
			eachField(field, visit)
		} else {
			visit(description.Name, field)
		}
	}
}

func fill(t *testing.T, field reflect.Value) {
	switch kind := field.Type(); kind.Kind() {
	case reflect.Bool:
		field.SetBool(true)
	case reflect.String:
		field.SetString("x")
	case reflect.Int32, reflect.Int64:
		field.SetInt(1)
	case reflect.Pointer:
		field.Set(reflect.New(kind.Elem()))
	case reflect.Slice:
		field.Set(reflect.MakeSlice(kind, 1, 1))
	case reflect.Map:
		field.Set(reflect.MakeMap(kind))
		field.SetMapIndex(reflect.Zero(kind.Key()), reflect.Zero(kind.Elem()))
	case reflect.Struct:
		field.Set(reflect.ValueOf(time.Now()))
	default:
		t.Fatalf("this test cannot fill a %s", kind)
	}
}
