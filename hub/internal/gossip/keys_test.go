package gossip

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoadKeys(t *testing.T) {
	key := strings.Repeat("A", 43) + "="
	for name, tc := range map[string]struct {
		content, wantErr string
		want             int
	}{
		"a file saved on Windows works":    {content: "\ufeff" + key + "\r\n", want: 1},
		"each line is a key":               {content: key + "\n\n" + key + "\n", want: 2},
		"an empty file is not a clear one": {content: "\n", wantErr: "holds no key"},
		"a short key is named":             {content: key + "\nAAAA\n", wantErr: "key 2 in"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, KeyFile), []byte(tc.content), 0o600); err != nil {
				t.Fatal(err)
			}
			keys, err := LoadKeys(dir)
			if len(keys) != tc.want || (err != nil && !strings.Contains(err.Error(), tc.wantErr)) {
				t.Errorf("got %d keys and %v, want %d and %q", len(keys), err, tc.want, tc.wantErr)
			}
		})
	}
}
