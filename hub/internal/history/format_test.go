package history

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// The files in testdata/schema1 are what the first release with a history stored. Never change them.
// They hold a running match 1, a finished 2, a crashed 3, a failure 4 outside a match, and 5 dropped records.
const (
	fixtures      = "testdata/schema1"
	fixtureCursor = "edx02n219n28"
)

func checkFixture(r *rig) {
	t := r.t
	crashed := in("eu", withTail(ended(3, hubv1.End_CRASHED), "panic: boom\n"))
	same(t, "all", r.list(filter(nil), 10), []*hubv1.Match{crashed, in("eu", ended(2, hubv1.End_FINISHED))})
	for _, f := range []*hubv1.MatchFilter{
		{Id: idOf(3)}, {Player: "p3"}, {RequestId: "r3"}, {Cause: hubv1.End_CRASHED}, {Build: "b1"}, {Fleet: "arena"}, {Cluster: "eu"}, {Namespace: "games"},
	} {
		same(t, "the latest with "+f.String(), must(r.Ended(t.Context(), filter(f), 1, "")).Matches, []*hubv1.Match{crashed})
	}
	same(t, "groups of failures", len(must(r.Failures(t.Context(), &hubv1.ListFailuresRequest{PageSize: 10}, nil)).GetGroups()), 2)
	same(t, "records that come again", r.store("eu", crashed, failure(4, hubv1.End_START_FAILED)), Stored{})
}

func TestSchema1StillOpens(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		if cfg.URL == "" {
			same(t, "the copy's error", os.CopyFS(cfg.Dir, os.DirFS(filepath.Join(fixtures, "sqlite"))), nil)
		} else {
			conn := must(pgconn.Connect(t.Context(), cfg.URL))
			defer conn.Close(t.Context())
			must(conn.Exec(t.Context(), string(must(os.ReadFile(filepath.Join(fixtures, "postgres.sql"))))).ReadAll())
		}
		r := start(t, cfg)
		checkFixture(r)
		same(t, "the running match", r.get(1), in("eu", started(1)))
		cursor := fixtureCursor
		same(t, "events", r.story(&cursor), []string{"RUNNING s1", "RUNNING s2", "ENDED s2 FINISHED", "RUNNING s3", "ENDED s3 CRASHED", "gap eu 5"})
	})
}

func TestABackupOfFormat1StillRestores(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		same(t, "the restore", must(r.restore(must(os.ReadFile(filepath.Join(fixtures, "history.backup"))), false)), Restored{Records: 3, New: 3})
		checkFixture(r)
	})
}
