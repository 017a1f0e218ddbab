package textfile_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/regatta-dev/regatta/internal/textfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAByteOrderMarkChangesText(t *testing.T) {
	for name, tc := range map[string]struct{ raw, want string }{
		"nothing":                          {"", ""},
		"UTF-8":                            {"é\r\n", "é\r\n"},
		"UTF-8 with a mark":                {"\ufeffé", "é"},
		"a mark alone":                     {"\ufeff", ""},
		"UTF-16 as PowerShell writes it":   {"\xff\xfea\x00\xe9\x00", "aé"},
		"big-endian UTF-16":                {"\xfe\xff\x00a\x00\xe9", "aé"},
		"UTF-16 that is cut short":         {"\xff\xfea\x00b", "a\ufffd"},
		"UTF-16 without a mark is left":    {"a\x00b\x00", "a\x00b\x00"},
		"bytes that are no UTF-8 are left": {"\xe9t\xe9", "\xe9t\xe9"},
	} {
		if got := string(textfile.Decode([]byte(tc.raw))); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAllWhoRaceToCreateAFileReadTheSame(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "token")
	got := make([]string, 4)
	var racers, creating sync.WaitGroup
	creating.Add(len(got))
	for i := range got {
		racers.Go(func() {
			text, err := textfile.ReadOrCreate(path, func() ([]byte, error) {
				creating.Done()
				creating.Wait()
				return []byte(rand.Text()), nil
			})
			if err != nil {
				t.Error(err)
			}
			got[i] = string(text)
		})
	}
	racers.Wait()
	if len(slices.Compact(slices.Clone(got))) != 1 {
		t.Errorf("they read %q", got)
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestReplaceWritesThroughALinkAndOnlyToAFile(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	check(t, os.WriteFile(target, []byte("old"), 0o644))
	check(t, os.Symlink(target, link))
	check(t, textfile.Replace(link, []byte("new")))
	info, err := os.Stat(target)
	check(t, err)
	if text, _ := textfile.Read(target); string(text) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("the target holds %q with mode %s", text, info.Mode())
	}
	if textfile.Replace(dir, nil) == nil {
		t.Error("a folder was replaced")
	}
}

// number returns a function that writes a file, and one that loads it as a number.
func number(t *testing.T) (save func(string), load func(textfile.Reader) (*int, error)) {
	path := filepath.Join(t.TempDir(), "number")
	save = func(text string) { check(t, os.WriteFile(path, []byte(text), 0o600)) }
	return save, func(read textfile.Reader) (*int, error) {
		text, err := read(path)
		if err != nil {
			return nil, err
		}
		n, err := strconv.Atoi(string(text))
		return &n, err
	}
}

func TestAReloadTakesUpOnlyGoodChanges(t *testing.T) {
	save, load := number(t)
	if _, err := textfile.Follow(load); err == nil {
		t.Error("a missing file was followed")
	}
	save("1")
	f, err := textfile.Follow(load)
	check(t, err)
	for _, step := range []struct {
		text            string
		changed, failed bool
		want            int
	}{
		{text: "1", want: 1},
		{text: "\ufeff2", changed: true, want: 2},
		{text: "half written", failed: true, want: 2},
		{text: "2", want: 2},
	} {
		before := f.Get()
		save(step.text)
		changed, err := f.Reload()
		if changed != step.changed || (f.Get() != before) != changed || (err != nil) != step.failed || *f.Get() != step.want {
			t.Errorf("%+v: got %d, changed %t, %v", step, *f.Get(), changed, err)
		}
	}
}

func TestUseReloadsOnceInAPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		save, load := number(t)
		save("1")
		failures := 0
		f, err := textfile.FollowOnUse(time.Second, func(error) { failures++ }, load)
		check(t, err)
		save("2")
		early := *f.Get()
		time.Sleep(time.Second)
		due := *f.Get()
		save("half written")
		time.Sleep(time.Second)
		if got := []int{early, due, *f.Get(), *f.Get()}; !slices.Equal(got, []int{1, 2, 2, 2}) || failures != 1 {
			t.Errorf("got %v and %d failures", got, failures)
		}
	})
}
