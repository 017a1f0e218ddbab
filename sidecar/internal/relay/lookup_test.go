package relay

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestANameIsTriedFirstOnlyIfItIsFoundPromptly(t *testing.T) {
	const name, serviceIP = "agent.example:8444", "192.0.2.1:8444"
	for what, tc := range map[string]struct {
		after time.Duration
		ips   []string
		want  []string
	}{
		"an answer comes before the Service's IP": {
			after: 900 * time.Millisecond, ips: []string{"192.0.2.2", "2001:db8::2"},
			want: []string{"192.0.2.2:8444", "[2001:db8::2]:8444", serviceIP},
		},
		"a name server that is slow or mute is left for last": {after: 1100 * time.Millisecond, ips: []string{"192.0.2.2"}, want: []string{serviceIP, name}},
		"so is one that refuses":                              {want: []string{serviceIP, name}},
	} {
		t.Run(what, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := resolve(t.Context(), []string{name, serviceIP}, func(ctx context.Context, _ string) ([]string, error) {
					select {
					case <-ctx.Done():
						return nil, ctx.Err()
					case <-time.After(tc.after):
					}
					if tc.ips == nil {
						return nil, errors.New("refused")
					}
					return tc.ips, nil
				})
				if !slices.Equal(got, tc.want) {
					t.Errorf("got %v, want %v", got, tc.want)
				}
			})
		})
	}
}
