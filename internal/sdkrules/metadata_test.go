package sdkrules

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// The check is written out to keep the sidecar small. Kubernetes's own is the measure.
func TestSyntaxAgreesWithKubernetes(t *testing.T) {
	text := rapid.OneOf(rapid.StringMatching(`[aZ9._/ é-]{0,4}`), rapid.StringMatching(`a{58,65}`))
	rapid.Check(t, func(t *rapid.T) {
		entry := &sdkpb.KeyValue{Key: text.Draw(t, "key"), Value: text.Draw(t, "value")}
		goodKey := len(validation.IsQualifiedName(entry.Key))+len(validation.IsQualifiedName(Prefix+entry.Key)) == 0
		goodValue := len(validation.IsValidLabelValue(entry.Value)) == 0

		if err := CheckSyntax(&sidecarv1.Call{Change: &sidecarv1.Call_Annotation{Annotation: entry}}); (err == nil) != goodKey {
			t.Errorf("as an annotation: %v", err)
		}
		if err := CheckSyntax(&sidecarv1.Call{Change: &sidecarv1.Call_Label{Label: entry}}); (err == nil) != (goodKey && goodValue) {
			t.Errorf("as a label: %v", err)
		}
	})
}
