package sidecars

import (
	"testing"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestMatchesThatShareAWriteKeepTheirOwnRecords(t *testing.T) {
	gs := serverIn(agonesv1.StateReady)
	batchOf(1,
		allocateCall(), annotationCall("map", "harbour"), allocateCall(), readyCall(""),
		allocateCall(), annotationCall("map", "dunes"), reserveCall("", 0),
		allocateCall(), annotationCall("map", "keep"), unhealthyCall(), shutdownCall(),
	).applyTo(gs)
	ended, ids := matchlog.Ended(gs), map[string]bool{}
	if len(ended) != 3 {
		t.Fatalf("the server tells of %v, want three matches", ended)
	}
	for i, want := range []struct {
		level string
		cause hubv1.End_Cause
	}{{"harbour", hubv1.End_FINISHED}, {"dunes", hubv1.End_FINISHED}, {"keep", hubv1.End_UNHEALTHY}} {
		m := ended[i]
		if ids[m.GetId()] || m.GetOrigin() != hubv1.Match_GAME || m.GetAnnotations()["agones.dev/sdk-map"] != want.level || m.GetEnd().GetCause() != want.cause {
			t.Errorf("match %d is %v, want %+v under an id of its own", i, m, want)
		}
		ids[m.GetId()] = true
	}
}
