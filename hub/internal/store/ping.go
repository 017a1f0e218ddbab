package store

import (
	"context"
	"fmt"
)

// Ping makes the smallest read that needs a quorum.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if _, err := s.Client.Get(ctx, formatKey); err != nil {
		return fmt.Errorf("ping etcd: %w", err)
	}
	return nil
}
