package hub

import (
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/hub/internal/history"
)

func TestTheHistorysFlagsAreChecked(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for name, tc := range map[string]struct {
		change func(*config)
		want   string
	}{
		"no retention":           {func(c *config) { c.HistoryRetention = 0 }, "--history-retention is 0s"},
		"a cap given in MiB":     {func(c *config) { c.HistoryMaxBytes = 512 }, "--history-max-bytes is 512"},
		"a cap on PostgreSQL":    {func(c *config) { c.HistoryURL, c.HistoryMaxBytes = "postgres://localhost/db", 2<<30 }, "for the embedded database"},
		"a database without TLS": {func(c *config) { c.HistoryURL, c.AllowPlaintextEtcd = "postgres://db.invalid/db", true }, "--allow-plaintext-history"},
	} {
		cfg := defaultConfig()
		tc.change(&cfg)
		if err := cfg.validate(); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, tc.want)
		}
	}
}

func TestOnlyALoneHubEmbedsAHistoryAndItSparesEtcdsDisk(t *testing.T) {
	cfg := defaultConfig()
	cfg.DataDir = t.TempDir()
	if lone := cfg.history(); lone.Dir == "" || lone.MaxBytes != 1<<30 || lone.Retention.Hours() != 30*24 || lone.Spare() != 240<<20 {
		t.Errorf("a lone hub's history is %+v", lone)
	}
	cfg.EtcdEndpoints, cfg.GossipListen = []string{"localhost:2379"}, ":7946"
	if h, err := history.New(cfg.history()); err != nil || h.Status().State != history.Off {
		t.Errorf("a replica without a URL has a history, or the error %v", err)
	}
}
