package gameserverset

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func TestCommonestObstacle(t *testing.T) {
	const quota, noNode = agonesv1.CauseQuotaExceeded, agonesv1.CauseUnschedulable
	type servers = []*agonesv1.GameServer
	waiting := func(name, cause string) *agonesv1.GameServer {
		gs := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: name}}
		gs.SetReason(agonesv1.Reason{Cause: cause, Detail: name})
		return gs
	}
	stopping := waiting("a", quota)
	stopping.MarkShutdown()
	for name, tc := range map[string]struct {
		servers servers
		why     string
		count   int
	}{
		"an ordinary wait is no obstacle": {servers{waiting("a", agonesv1.CauseWaitingForReady)}, "", 0},
		"a stopping server has none":      {servers{stopping}, "", 0},
		"the commonest, in its first server's words": {
			servers{waiting("c", noNode), waiting("a", quota), waiting("b", noNode)}, "Unschedulable: b", 2,
		},
		"a tie goes by the name of the cause": {servers{waiting("a", noNode), waiting("b", quota)}, "QuotaExceeded: b", 1},
	} {
		t.Run(name, func(t *testing.T) {
			if why, count := commonestObstacle(tc.servers); why.String() != tc.why || count != tc.count {
				t.Errorf("got %q for %d, want %q for %d", why, count, tc.why, tc.count)
			}
		})
	}
}

func TestWriteEach(t *testing.T) {
	errDown := errors.New("down")
	for name, tc := range map[string]struct {
		among       int
		reply, want error
		least, most int32
	}{
		"a batch is bounded":                 {among: 200, least: minBatch, most: minBatch},
		"it grows with the set":              {among: 3200, least: 200, most: 200},
		"a server that changed is skipped":   {200, apierrors.NewConflict(schema.GroupResource{}, "a", nil), nil, minBatch, minBatch},
		"so is one that has gone":            {200, apierrors.NewNotFound(schema.GroupResource{}, "a"), nil, minBatch, minBatch},
		"a failure starts no more":           {200, errDown, errDown, parallelWrites, parallelWrites + 1},
		"nor does a change of the set's own": {200, errOvertaken, nil, parallelWrites, parallelWrites + 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var writes atomic.Int32
				err := writeEach(make([]*agonesv1.GameServer, tc.among), tc.among, func(*agonesv1.GameServer) error {
					writes.Add(1)
					time.Sleep(time.Millisecond)
					return tc.reply
				})
				if n := writes.Load(); !errors.Is(err, tc.want) || n < tc.least || n > tc.most {
					t.Errorf("got %v after %d writes, want %v after %d to %d", err, n, tc.want, tc.least, tc.most)
				}
			})
		})
	}
}

func TestATemplateCannotMoveItsServersToAnotherFleetOrSet(t *testing.T) {
	set := &agonesv1.GameServerSet{ObjectMeta: metav1.ObjectMeta{
		Name: "arena-1", UID: "1", Labels: map[string]string{agonesv1.LabelFleet: "arena"},
	}}
	set.Spec.Template.Labels = map[string]string{"mode": "duel", agonesv1.LabelFleet: "lobby", agonesv1.LabelGameServerSet: "lobby-1"}
	before := set.DeepCopy()
	gs := newServer(set)
	want := map[string]string{"mode": "duel", agonesv1.LabelFleet: "arena", agonesv1.LabelGameServerSet: "arena-1"}
	if diff := cmp.Diff(want, gs.Labels); diff != "" || !metav1.IsControlledBy(gs, set) {
		t.Errorf("the owners are %v, and the labels (-want +got):\n%s", gs.OwnerReferences, diff)
	}
	if diff := cmp.Diff(before, set); diff != "" {
		t.Errorf("the cached set was modified:\n%s", diff)
	}
}
