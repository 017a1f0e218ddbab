package history

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func (r *rig) backup() []byte {
	var file bytes.Buffer
	must(r.Backup(r.t.Context(), &file))
	return file.Bytes()
}

func (r *rig) restore(file []byte, dryRun bool) (Restored, error) {
	result, err := r.Restore(r.t.Context(), bytes.NewReader(file), dryRun)
	result.Created = time.Time{}
	return result, err
}

func TestABackupMovesAHistoryToTheOtherDatabase(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		from, other := start(t, cfg), "SQLite"
		if from.Status().Database == other {
			other = "PostgreSQL"
		}
		const matches = batchRecords + 10
		from.store("eu", append(finished(2, matches), withTail(ended(1, hubv1.End_CRASHED), "a\x00b"), failure(0, hubv1.End_START_FAILED), started(-1))...)
		file := from.backup()
		same(t, "whether it is known for one", IsBackup(file), true)

		to := start(t, databases[other](t))
		to.pass(20 * 24 * time.Hour)
		to.store("eu", started(2), ended(3, hubv1.End_FINISHED))
		cursor := to.cursor()
		same(t, "a dry run", must(to.restore(file, true)), Restored{Records: matches})
		same(t, "matches after it", to.count("matches"), 1)
		same(t, "the restore", must(to.restore(file, false)), Restored{Records: matches, New: matches - 1})
		same(t, "a repeat", must(to.restore(bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")), false)), Restored{Records: matches})
		same(t, "the matches", namesOf(to.list(filter(&hubv1.MatchFilter{Fleet: "arena"}), 1000)), namesOf(from.list(filter(nil), 1000)))
		same(t, "a crash", to.get(1), from.get(1))
		failures := func(r *rig) *hubv1.ListFailuresResponse {
			return must(r.Failures(t.Context(), &hubv1.ListFailuresRequest{PageSize: 10}, nil))
		}
		same(t, "the failures", failures(to), failures(from))
		same(t, "events", to.story(&cursor), []string{"ENDED s2 FINISHED"})

		to.pass(11 * 24 * time.Hour)
		eventually(t, "the restored records expire at their own time", func() bool { return to.count("matches")+to.count("failures") == 2 })
		same(t, "a late restore", must(to.restore(file, false)), Restored{Records: matches, Expired: matches})
	})
}

func TestNothingDamagedIsRestored(t *testing.T) {
	t.Parallel()
	from := start(t, databases["SQLite"](t))
	from.store("eu", finished(0, 3)...)
	file := string(from.backup())
	lines := strings.SplitAfter(file, "\n")
	to := start(t, databases["SQLite"](t))
	for _, tc := range []struct {
		file, want string
		stored     int
	}{
		{"", "cut short", 0},
		{`{"kind":"RegattaBackup","format":1}`, "not from 'regatta backup --history'", 0},
		{strings.Replace(file, `"format":1`, `"format":2`, 1), "format 2, and this hub reads only up to format 1", 0},
		{strings.Replace(file, `"seq":"1`, `"seq":"2`, 1), "checksum in line 3", 0},
		{lines[0] + lines[3] + lines[4], "checksum in line 3", 0},
		{file[:len(file)/2], "line 2 is damaged or cut short", 0},
		{lines[0] + strings.Repeat("x", maxLineBytes+1), "over the limit", 0},
		{strings.Join(lines[:3], ""), "cut short before line 4", 3},
		{file + file, "goes on after its end", 3},
	} {
		if _, err := to.restore([]byte(tc.file), false); !errors.Is(err, ErrBadBackup) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
		same(t, tc.want+": matches", to.count("matches"), tc.stored)
	}
}
