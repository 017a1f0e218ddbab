package matchapi

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestEveryFieldOfARecordHasItsRole(t *testing.T) {
	unused := maps.Clone(roleOfField)
	var visit func(protoreflect.MessageDescriptor)
	visit = func(message protoreflect.MessageDescriptor) {
		if message == nil || message.ParentFile().Package() != hubPackage {
			return
		}
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			if !message.IsMapEntry() && roleOfField[field.FullName()] == "" {
				t.Errorf("fieldsByRole does not say who may see %s", field.FullName())
			}
			delete(unused, field.FullName())
			visit(field.Message())
		}
	}
	visit((&hubv1.Match{}).ProtoReflect().Descriptor())
	visit((&hubv1.Failure{}).ProtoReflect().Descriptor())
	if len(unused) > 0 {
		t.Errorf("fieldsByRole has fields that no record has: %v", unused)
	}
}

func parse[M proto.Message](t *testing.T, into M, text string) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte("{"+text+"}"), into); err != nil {
		t.Fatal(err)
	}
	return into
}

func holder(role auth.Role) auth.Caller {
	return auth.Caller{Name: string(role), Role: role, Namespaces: []string{"games"}}
}

func TestEachRoleSeesItsPartOfAMatch(t *testing.T) {
	const (
		public = `"id": "m-1", "requestId": "r", "namespace": "games", "nodeName": "node-1", "labels": {"mode": "duel"},
			"counters": {"rooms": {"count": 1, "capacity": 2}}, "startedAt": "2030-01-01T00:00:00.5Z", `
		viewed = public + `"lists": {"players": {"size": 1, "capacity": 9}}, "joins": [{"requestId": "j"}],
			"end": {"cause": "CRASHED", "message": "it exited", "exitCode": 0, "logTailHidden": true}, "privateHidden": true`
		private = public + `"address": "192.0.2.1", "ports": [{"name": "game", "port": 7001}], "annotations": {"key": "secret"},
			"players": [{"id": "ann", "latencies": {"eu": "0.020s"}}], "joins": [{"requestId": "j", "playerIds": ["bob"]}],
			"lists": {"players": {"values": ["ann"], "size": 1, "capacity": 9}}, `
		allocated = private + `"end": {"cause": "CRASHED", "message": "it exited", "exitCode": 0, "logTailHidden": true}`
		whole     = private + `"end": {"cause": "CRASHED", "message": "it exited", "exitCode": 0, "logTail": "panic"}`
	)
	for role, want := range map[auth.Role]string{
		auth.View: viewed, auth.Apply: viewed, auth.Allocate: allocated, auth.Operate: whole, auth.Admin: whole,
		auth.Agent: `"privateHidden": true`,
	} {
		m := parse(t, &hubv1.Match{}, whole)
		fromANewerAgent := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "secret")
		m.ProtoReflect().SetUnknown(fromANewerAgent)
		m.GetEnd().ProtoReflect().SetUnknown(fromANewerAgent)
		before := proto.CloneOf(m)
		if diff := cmp.Diff(parse(t, &hubv1.Match{}, want), redact(holder(role), m), protocmp.Transform()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", role, diff)
		}
		if !proto.Equal(m, before) {
			t.Errorf("showing it to %s changed the match to %v", role, m)
		}
	}
}

func TestANodeThatIsNamedByItsAddressIsPrivate(t *testing.T) {
	lost := func(node string) *hubv1.End { return &hubv1.End{Message: "node " + node + " is lost"} }
	for name, tc := range map[string]struct {
		role auth.Role
		r    record
		want string
	}{
		"an IP address":             {auth.View, &hubv1.Match{Namespace: "games", NodeName: "192.0.2.1", End: lost("192.0.2.1")}, ""},
		"a host name players dial":  {auth.View, &hubv1.Match{Namespace: "games", NodeName: "a.example", Address: "a.example", End: lost("a.example")}, ""},
		"a failure, which has none": {auth.View, &hubv1.Failure{Namespace: "games", NodeName: "2001:db8::1", End: lost("2001:db8::1")}, ""},
		"an ordinary node is shown": {auth.View, &hubv1.Failure{Namespace: "games", NodeName: "node-1", End: lost("node-1")}, "node-1"},
		"allocate sees it":          {auth.Allocate, &hubv1.Match{Namespace: "games", NodeName: "192.0.2.1", End: lost("192.0.2.1")}, "192.0.2.1"},
	} {
		wantEnd := lost(tc.want)
		if tc.want == "" {
			wantEnd = lost("(hidden)")
		}
		if got := redact(holder(tc.role), tc.r); got.GetNodeName() != tc.want || !proto.Equal(got.GetEnd(), wantEnd) {
			t.Errorf("%s: got %v, want the node %q", name, got, tc.want)
		}
	}
}
