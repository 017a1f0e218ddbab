package fair

import "testing"

func TestEachGreedyKeyGetsHalfOfWhatIsLeft(t *testing.T) {
	q := NewQuota[string](16)
	var releases []func()
	for _, step := range []struct {
		pool string
		keys []string
		want int
	}{
		{"eu", []string{"ann", "arena"}, 8},
		{"eu", []string{"bob", "arena"}, 0}, // one key that has its share is enough to refuse
		{"eu", []string{"bob", "duel"}, 4},
		{"eu", []string{"cy"}, 2},
		{"eu", []string{"di"}, 1},
		{"eu", []string{"ed"}, 1},
		{"eu", []string{"flo"}, 0},
		{"us", []string{"ann", "arena"}, 8},
	} {
		before := len(releases)
		for {
			release, ok := q.AcquireIn(step.pool, step.keys...)
			if !ok {
				break
			}
			releases = append(releases, release)
		}
		if got := len(releases) - before; got != step.want {
			t.Errorf("%v got %d slots in %s, want %d", step.keys, got, step.pool, step.want)
		}
	}
	for _, release := range releases {
		release()
	}
	if len(q.byPool)+len(q.byKey) > 0 {
		t.Errorf("an idle quota remembers %v and %v", q.byPool, q.byKey)
	}
}
