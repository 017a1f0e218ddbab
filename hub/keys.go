package hub

import (
	"github.com/regatta-dev/regatta/hub/internal/gossip"
	"github.com/regatta-dev/regatta/hub/internal/pki"
)

// KeyFiles names the files of the data folder that make a hub who it is. Its
// replicas must share them, and they must outlive every one.
func KeyFiles() []string { return []string{"ca.crt", "ca.key", "admin.token", gossip.KeyFile} }

// PrepareKeys makes the KeyFiles that dataDir lacks, as Run does, and checks the rest.
func PrepareKeys(dataDir string) error {
	if _, err := pki.Load(dataDir); err != nil {
		return err
	}
	if _, err := gossip.LoadKeys(dataDir); err != nil {
		return err
	}
	_, err := loadAdminToken(dataDir)
	return err
}
