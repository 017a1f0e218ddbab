package view

import (
	"maps"
	"reflect"
	"strconv"
	"testing"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestOnlyEqualLabelsAreShared(t *testing.T) {
	shared := sharedLabels{}
	report := func(fleet, build string) map[string]string {
		counts := &hubv1.FleetCounts{Revisions: []*hubv1.Revision{{Labels: map[string]string{"build": build}}}}
		shared.share(Key{Name: fleet}, counts)
		return counts.GetRevisions()[0].GetLabels()
	}
	eu, us := report("arena", "1"), report("arena", "1")
	if reflect.ValueOf(eu).Pointer() != reflect.ValueOf(us).Pointer() {
		t.Error("equal labels have a map each")
	}
	if got, want := report("arena", "2"), map[string]string{"build": "2"}; !maps.Equal(got, want) {
		t.Errorf("the labels became %v, want %v", got, want)
	}
	for i := range 2 * maxSharedLabels {
		report(strconv.Itoa(i), "1")
	}
	if len(shared) > maxSharedLabels {
		t.Errorf("it holds the labels of %d fleets, want at most %d", len(shared), maxSharedLabels)
	}
}
