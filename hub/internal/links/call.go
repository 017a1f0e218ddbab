package links

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func (k *link) call(ctx context.Context, call *uplinkv1.Call, patience time.Duration) (*uplinkv1.Result, error) {
	deadline, bounded := ctx.Deadline()
	if !bounded || ctx.Err() != nil {
		return nil, ErrNotSent
	}
	answer, ok := k.enqueue(call, deadline)
	if !ok {
		return nil, ErrNotSent
	}
	sent := time.Now()
	var impatient *time.Timer
	var expired <-chan time.Time
	if patience > 0 {
		impatient = time.NewTimer(patience)
		defer impatient.Stop()
		expired = impatient.C
	}
	for {
		select {
		case result, answered := <-answer:
			if !answered {
				return k.withdraw(call, answer)
			}
			return result, nil
		case <-ctx.Done():
			return k.withdraw(call, answer)
		case <-expired:
			left := patience + k.allowance() - min(k.quiet(), time.Since(sent))
			if left <= 0 {
				return k.withdraw(call, answer)
			}
			impatient.Reset(left)
		}
	}
}

func (k *link) enqueue(call *uplinkv1.Call, deadline time.Time) (<-chan *uplinkv1.Result, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.silent || k.closed {
		return nil, false
	}
	k.lastCall++
	call.Id, call.Deadline = k.lastCall, durationpb.New(k.clock.at(deadline))
	answer := make(chan *uplinkv1.Result, 1)
	k.pending[call.GetId()] = answer
	k.calls = append(k.calls, call)
	k.wakeSender()
	return answer, true
}

// withdraw stops waiting for a call, unless its result has just come.
func (k *link) withdraw(call *uplinkv1.Call, answer <-chan *uplinkv1.Result) (*uplinkv1.Result, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.pending, call.GetId())
	if i := slices.Index(k.calls, call); i >= 0 {
		k.calls = slices.Delete(k.calls, i, i+1)
		return nil, ErrNotSent
	}
	select {
	case result, answered := <-answer:
		if answered {
			return result, nil
		}
	default:
	}
	return nil, ErrNoAnswer
}

// deliver gives each result to its call, and passes the message to the other replicas.
func (k *link) deliver(message *uplinkv1.AgentMessage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, result := range message.GetResults() {
		if id := result.GetId(); id != 0 && id == k.roundTrip.probe {
			if again := k.roundTrip.end(time.Now()); again {
				k.wakeSender()
			}
		} else if answer, ok := k.pending[result.GetId()]; ok {
			delete(k.pending, result.GetId())
			answer <- result
		} else if call, ok := k.borrowed[result.GetId()]; ok {
			delete(k.borrowed, result.GetId())
			call.span.End(nil)
			result.Id = call.id
			call.from.results = append(call.from.results, result)
		}
	}
	for r := range k.relays {
		r.pass(message)
	}
}
