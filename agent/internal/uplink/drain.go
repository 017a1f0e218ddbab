package uplink

import (
	"context"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// begin reports false for a call that is to be left unanswered, so that the hub
// sends it to the next leader. Otherwise done must follow.
func (l *Link) begin(call *uplinkv1.Call) (done func(), ok bool) {
	if call.GetAllocate() == nil {
		return func() {}, true
	}
	return l.allocations.Leave, l.allocations.Enter()
}

// Drain starts no more of the hub's allocations, and returns once those under way
// have ended or ctx has. A write that the end of the term cut short could land
// after the next leader had given the same attempt another server.
func (l *Link) Drain(ctx context.Context) { l.allocations.Drain(ctx) }
