package gossip

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/regatta-dev/regatta/internal/textfile"
)

const (
	// KeyFile is the file of the data folder that holds the gossip keys.
	KeyFile = "gossip.key"
	keySize = 32
)

// LoadKeys reads the keys in dir, and makes one on first use. The first
// encrypts and all decrypt, so that a key can be replaced one replica at a time.
func LoadKeys(dir string) ([][]byte, error) {
	path := filepath.Join(dir, KeyFile)
	content, err := textfile.ReadOrCreate(path, func() ([]byte, error) {
		key := make([]byte, keySize)
		_, err := rand.Read(key)
		return []byte(base64.StdEncoding.EncodeToString(key) + "\n"), err
	})
	if err != nil {
		return nil, fmt.Errorf("load the gossip key: %w", err)
	}
	var keys [][]byte
	for i, text := range strings.Fields(string(content)) {
		key, err := base64.StdEncoding.DecodeString(text)
		if err != nil || len(key) != keySize {
			return nil, fmt.Errorf("key %d in %s is not %d bytes in base64", i+1, path, keySize)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key: copy it from another replica, or delete it to have a new one made", path)
	}
	return keys, nil
}
