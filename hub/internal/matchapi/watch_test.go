package matchapi

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// slowStream takes a time to send each reply, or until it ends.
type slowStream struct {
	grpc.ServerStream

	ctx  context.Context
	each time.Duration
}

func (s slowStream) Send(*hubv1.WatchMatchesResponse) error {
	wait.Sleep(s.ctx, s.each)
	return s.ctx.Err()
}

func TestOnlyAWatcherThatReadsNothingIsGivenUp(t *testing.T) {
	for name, tc := range map[string]struct {
		each, stopAfter, took time.Duration
		want                  codes.Code
	}{
		"a slow one is served":        {each: 20 * time.Second, stopAfter: time.Hour, took: time.Minute, want: codes.OK},
		"a stuck one is not":          {each: time.Hour, stopAfter: time.Hour, took: sendTimeout, want: codes.Unavailable},
		"nor does it hold up the hub": {each: time.Hour, stopAfter: time.Second, took: time.Second, want: codes.Unavailable},
	} {
		synctest.Test(t, func(t *testing.T) {
			hub, cancel := context.WithTimeout(t.Context(), tc.stopAfter)
			defer cancel()
			w, began := &watch{stream: slowStream{ctx: t.Context(), each: tc.each}, stopping: hub.Done()}, time.Now()
			err := w.send(t.Context(), make([]*hubv1.WatchMatchesResponse, 3))
			if status.Code(err) != tc.want || time.Since(began) != tc.took {
				t.Errorf("%s: got %v after %s, want %v after %s", name, err, time.Since(began), tc.want, tc.took)
			}
		})
	}
}
