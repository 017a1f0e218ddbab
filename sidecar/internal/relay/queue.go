package relay

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

const (
	maxQueuedCalls = 10_000
	maxQueuedBytes = 4 << 20
	maxBatchCalls  = 1024
	// maxBatchBytes leaves room under the protocol's 1 MiB for the framing of the calls.
	maxBatchBytes = 960 << 10
)

// queue holds the calls that the agent has not acknowledged, in rising
// sequence. Calls are shared with senders, so none is modified once pushed.
type queue struct {
	calls []*sidecarv1.Call
	bytes int
}

// awaited reports whether the game waits for the call to be stored. Such a call
// lives only as long as its caller waits.
func awaited(call *sidecarv1.Call) bool {
	return call.GetAllocate() != nil || call.GetReserve() != nil
}

// final reports whether the call ends the server.
func final(call *sidecarv1.Call) bool {
	return call.GetShutdown() != nil || call.GetUnhealthy() != nil
}

// urgent reports whether the call changes the state, and so may not wait for company.
func urgent(call *sidecarv1.Call) bool {
	return awaited(call) || final(call) || call.GetReady() != nil
}

// admit refuses a call for which there is no room. A final call always has
// room, so that no outage can keep a server from ending.
func (q *queue) admit(call *sidecarv1.Call) error {
	if final(call) || len(q.calls) < maxQueuedCalls && q.bytes+proto.Size(call) <= maxQueuedBytes {
		return nil
	}
	return status.Errorf(codes.ResourceExhausted, "%d calls of %d bytes wait for the agent; the limits are %d calls and %d bytes",
		len(q.calls), q.bytes, maxQueuedCalls, maxQueuedBytes)
}

// repeats reports whether the call is final and one like it waits already.
func (q *queue) repeats(call *sidecarv1.Call) bool {
	return final(call) && slices.ContainsFunc(q.calls, func(queued *sidecarv1.Call) bool {
		return final(queued) && (queued.GetShutdown() == nil) == (call.GetShutdown() == nil)
	})
}

func (q *queue) push(call *sidecarv1.Call) {
	q.calls = append(q.calls, call)
	q.bytes += proto.Size(call)
}

// replace puts the call in the place of the one with its sequence, if that is still queued.
func (q *queue) replace(call *sidecarv1.Call) {
	for i, queued := range q.calls {
		if queued.GetSequence() == call.GetSequence() {
			q.bytes += proto.Size(call) - proto.Size(queued)
			q.calls[i] = call
		}
	}
}

// acknowledge drops the calls up to and including the sequence.
func (q *queue) acknowledge(sequence uint64) {
	q.drop(func(call *sidecarv1.Call) bool { return call.GetSequence() <= sequence })
}

func (q *queue) withdraw(sequence uint64) {
	q.drop(func(call *sidecarv1.Call) bool { return call.GetSequence() == sequence })
}

func (q *queue) drop(match func(*sidecarv1.Call) bool) {
	q.calls = slices.DeleteFunc(q.calls, func(call *sidecarv1.Call) bool {
		if !match(call) {
			return false
		}
		q.bytes -= proto.Size(call)
		return true
	})
}

// batch returns as many of the oldest calls as one message may hold. An awaited
// call ends it, so that the write leaves the state that its caller asked for.
func (q *queue) batch() []*sidecarv1.Call {
	var batch []*sidecarv1.Call
	bytes := 0
	for _, call := range q.calls {
		bytes += proto.Size(call)
		if bytes > maxBatchBytes || len(batch) == maxBatchCalls {
			break
		}
		batch = append(batch, call)
		if awaited(call) {
			break
		}
	}
	return batch
}

// durable returns the calls that the game was told had been accepted.
func (q *queue) durable() []*sidecarv1.Call {
	return slices.DeleteFunc(slices.Clone(q.calls), awaited)
}
