package links

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestAPeersCallsAreNotKeptForAnAgentThatIgnoresThem(t *testing.T) {
	k, began := New(Options{}).newLink(t.Context(), "eu", nil, nil), time.Now()
	k.clock.observe(0, began)
	k.borrow(&relay{}, &uplinkv1.HubMessage{Calls: []*uplinkv1.Call{
		{Id: 1, Deadline: durationpb.New(time.Second)}, {Id: 2, Deadline: durationpb.New(10 * time.Minute)},
	}})
	for _, step := range []struct {
		after time.Duration
		want  int
	}{{2 * time.Second, 2}, {time.Minute, 1}, {time.Hour, 0}} {
		if k.forgetOverdue(began.Add(step.after)); len(k.borrowed) != step.want || len(k.calls) != step.want {
			t.Errorf("after %s, %d calls are awaited and %d queued, want %d", step.after, len(k.borrowed), len(k.calls), step.want)
		}
	}
}
