package logs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTailIsTheLastLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	pieces := rapid.SampledFrom([]string{"\n", "a", strings.Repeat("b", 20<<10)})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		tail := rapid.IntRange(0, 5).Draw(t, "tail")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		if err := Copy(t.Context(), &got, path, tail, false); err != nil {
			t.Fatal(err)
		}
		lines := slices.Collect(strings.Lines(text))
		if want := strings.Join(lines[max(0, len(lines)-tail):], ""); got.String() != want {
			t.Fatalf("got the last %d bytes, want %d", got.Len(), len(want))
		}
	})
}
