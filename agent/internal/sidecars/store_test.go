package sidecars

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyAVerdictOnTheChangeDropsACall(t *testing.T) {
	forbidden := func(text string) error { return apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New(text)) }
	for name, tc := range map[string]struct {
		err     error
		dropped bool
	}{
		"an invalid object":          {apierrors.NewInvalid(schema.GroupKind{}, "a", nil), true},
		"a webhook's denial":         {forbidden(`admission webhook "labels.example" denied the request: no`), true},
		"a policy's denial":          {forbidden("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"), true},
		"a right the agent lacks":    {forbidden(`User "agent" cannot patch resource "gameservers"`), false},
		"a webhook that is down":     {apierrors.NewInternalError(errors.New(`failed calling webhook "labels.example"`)), false},
		"an API server that is away": {errors.New("connection refused"), false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := neverStorable(fmt.Errorf("update: %w", tc.err)); got != tc.dropped {
				t.Errorf("neverStorable(%v) = %t, want %t", tc.err, got, tc.dropped)
			}
		})
	}
}
