package sandbox

import (
	"context"
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/postgres"
)

// Where the hubs keep their history.
const (
	// AutoHistory is EmbeddedHistory for one hub, and PostgresHistory for several.
	AutoHistory = "auto"
	// EmbeddedHistory gives the hubs no database. One hub then uses SQLite, and several keep no history.
	EmbeddedHistory = "embedded"
	// PostgresHistory runs PostgreSQL, as the component "history".
	PostgresHistory = "postgres"
)

const (
	historyName     = "history"
	historyDatabase = "postgres"
	// historyGrace is how long PostgreSQL gets to end with the sandbox.
	historyGrace = 3 * time.Second
)

func (c Config) runsPostgres() bool {
	return c.History == PostgresHistory || c.Hubs > 1 && c.History != EmbeddedHistory
}

// hubHistory is the PostgreSQL that the hubs share.
type hubHistory struct {
	*component

	server *postgres.Server
}

func (s *Sandbox) historyDir() string { return s.path(dataDir, historyName) }

func newHubHistory(s *supervisor) (*hubHistory, error) {
	address := s.claim(ports.One).Address()
	server, err := postgres.New(s.Postgres, s.historyDir(), address)
	if err != nil {
		return nil, err
	}
	s.claims = append(s.claims, server)
	c := s.newComponent(historyName, server.Command()...)
	c.addresses[apiAddress], c.end, c.ready, c.launch = address, new(link.End), server.Check, postgres.Start
	return &hubHistory{component: c, server: server}, nil
}

func (h *hubHistory) create(ctx context.Context) error {
	if err := h.server.Create(ctx); err != nil {
		return err
	}
	return h.start(ctx)
}

// urlFor leads to the database with the cuts and delays of both ends.
func (h *hubHistory) urlFor(hub *link.End) string {
	return h.server.URL(h.sup.links(hub, []*component{h.component})[0], historyDatabase)
}

func (h *hubHistory) directURL() string {
	return h.server.URL(h.addresses[apiAddress], historyDatabase)
}

// shutDown asks before it kills, since a killed PostgreSQL leaves a segment of shared memory behind.
func (h *hubHistory) shutDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), historyGrace)
	defer cancel()
	h.stop(ctx)
}
