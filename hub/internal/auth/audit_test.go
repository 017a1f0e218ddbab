package auth

import (
	"log/slog"
	"strings"
	"testing"
)

func TestNoLogLevelHidesAnAuditLine(t *testing.T) {
	var out strings.Builder
	log := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelError})).With("reason", "upgrade")
	Audit(log, "operator", "token revoked", "name", "reader")
	if want := `msg="token revoked" reason=upgrade audit=true by=operator name=reader`; !strings.Contains(out.String(), want) {
		t.Errorf("logged %q, want %q", out.String(), want)
	}
}
