package auth

import (
	"context"
	"log/slog"
)

// Audit logs a change and its author. No log level hides the line.
func Audit(log *slog.Logger, author, change string, args ...any) {
	slog.New(unfiltered{log.Handler()}).Info(change, append([]any{"audit", true, "by", author}, args...)...)
}

type unfiltered struct{ slog.Handler }

func (unfiltered) Enabled(context.Context, slog.Level) bool { return true }

// auditIndeterminate records a change that etcd may have taken without saying so, for
// which the handler has written no line.
func (g *Guard) auditIndeterminate(ctx context.Context, method string, err error) {
	if role := g.Roles[method]; role == Apply || role == Admin {
		Audit(g.Log, CallerOf(ctx).Name, "a change may have been stored", "method", method, "error", err)
	}
}
