package hub

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func keysIn(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	keys := map[string][]byte{}
	for _, name := range keyFiles() {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		keys[name] = content
	}
	return keys
}

func folderWithKeys(t *testing.T) (string, map[string][]byte) {
	t.Helper()
	dir := t.TempDir()
	if err := prepareKeys(dir); err != nil {
		t.Fatal(err)
	}
	return dir, keysIn(t, dir)
}

func TestStoredKeysWinAndTheFolderFillsTheGaps(t *testing.T) {
	_, stored := folderWithKeys(t)
	dir, own := folderWithKeys(t)
	delete(stored, "admin.token")

	missing, err := unpackKeys(stored, dir)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"admin.token": string(own["admin.token"])}, missing); diff != "" {
		t.Errorf("keys to store (-want +got):\n%s", diff)
	}
	stored["admin.token"] = own["admin.token"]
	if diff := cmp.Diff(stored, keysIn(t, dir)); diff != "" {
		t.Errorf("keys in the folder (-want +got):\n%s", diff)
	}
}

func TestStoredKeysThatDoNotFitReplaceNothing(t *testing.T) {
	_, other := folderWithKeys(t)
	dir, own := folderWithKeys(t)

	if _, err := unpackKeys(map[string][]byte{"ca.crt": other["ca.crt"]}, dir); err == nil {
		t.Error("a certificate without its key was accepted")
	}
	if diff := cmp.Diff(own, keysIn(t, dir)); diff != "" {
		t.Errorf("keys in the folder (-want +got):\n%s", diff)
	}
}
