package admission

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDefaultsOnlyAdd(t *testing.T) {
	const (
		strategy = `"strategy": {"type": "Recreate"}`
		template = `"template": {"spec": {"immutableReplicas": 1}}`
		server   = `"scheduling": "Packed", "immutableReplicas": 1, "eviction": {"safe": "Never"}, "sdkServer": {"logLevel": "Info", "grpcPort": 1, "httpPort": 2}`
	)
	for name, tc := range map[string]struct {
		kind, written string
		want          []string
	}{
		"a whole Fleet is left alone": {kind: "Fleet", written: `{"spec": {"scheduling": "Packed", ` + strategy + `, ` + template + `}}`},
		"the blanks of a typed client are filled": {
			kind: "Fleet", written: `{"spec": {"scheduling": "", "priorities": [{"order": ""}], ` + strategy + `, ` + template + `}}`,
			want: []string{"/spec/priorities/0/order", "/spec/scheduling"},
		},
		"a null in a list is left for the schema to refuse": {
			kind: "Fleet", written: `{"spec": {"scheduling": "Packed", "priorities": [null], ` + strategy + `, ` + template + `}}`,
		},
		"a 0 stays, a finalizer is appended, and the status is set whole": {
			kind:    "GameServer",
			written: `{"metadata": {"finalizers": ["mine"]}, "spec": {"health": {"periodSeconds": 0}, ` + server + `}, "status": {"state": ""}}`,
			want:    []string{"/metadata/finalizers/-", "/spec/health/failureThreshold", "/spec/health/initialDelaySeconds", "/status"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			given, _, errs := decode(tc.kind, []byte(tc.written))
			if len(errs) > 0 {
				t.Fatal(errs)
			}
			defaulted := given.DeepCopyObject().(object)
			defaulted.Default()
			patch, err := additions([]byte(tc.written), given, defaulted)
			if err != nil {
				t.Fatal(err)
			}
			var paths []string
			for _, operation := range patch {
				paths = append(paths, operation.Path)
			}
			if diff := cmp.Diff(tc.want, paths); diff != "" {
				t.Errorf("paths (-want +got):\n%s", diff)
			}
		})
	}
}
