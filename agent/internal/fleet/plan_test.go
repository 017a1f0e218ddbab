package fleet

import "testing"

func TestAnOldSetIsDeletedOnlyOnceItCanCreateNothing(t *testing.T) {
	p := moment{build: "v1", sets: map[string]counts{"v0": {}, "v1": {Ready: 4}}}.plan()
	if !p.emptied(0) {
		t.Error("an empty set at 0 is kept")
	}
	if p.old[0].Spec.Replicas = 4; p.emptied(0) {
		t.Error("a set that may be creating servers is deleted")
	}
}
