package router

import (
	"testing"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
)

// A request that gives no spec is spared its validation.
func TestTheDefaultSpecIsValid(t *testing.T) {
	var spec allocationv1.GameServerAllocationSpec
	if spec.Default(); len(spec.Validate(nil)) > 0 {
		t.Errorf("it is not: %v", spec.Validate(nil))
	}
}
