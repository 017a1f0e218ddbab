package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// OriginKey holds a random name for etcd's data. It goes when the data does.
const OriginKey = "origin"

// accepted is the label of the data that this replica goes by.
type accepted struct {
	label

	replaced chan struct{} // closed when another is accepted
}

func (s *Store) accept(found label) {
	if last := s.origin.Swap(&accepted{label: found, replaced: make(chan struct{})}); last != nil {
		close(last.replaced)
	}
}

// OnEmptied sets what to do when etcd has lost the data of an origin. Until refill
// has succeeded, no Mirror passes on what etcd holds instead, so that memory stays
// as it was. It must be set before any Mirror runs.
func (s *Store) OnEmptied(refill func(ctx context.Context, lost string) error) { s.refill = refill }

// Origin returns the name of the data that this replica has accepted.
func (s *Store) Origin() string { return s.origin.Load().origin }

// Recognise returns once etcd's data is what this replica knows, or has been
// refilled. Call it before a change that depends on what etcd holds.
func (s *Store) Recognise(ctx context.Context) error {
	if found, err := s.readLabel(ctx); err != nil || (found.format != "" && found.origin != "" && found.origin == s.Origin()) {
		return err
	}
	select {
	case s.recognising <- struct{}{}:
		defer func() { <-s.recognising }()
	case <-ctx.Done():
		return ctx.Err()
	}
	found, err := s.claimLabel(ctx)
	if err != nil {
		return err
	}
	if err := knownFormat(found.format); err != nil {
		return err
	}
	known := s.origin.Load().label
	// An origin that was seen before comes with a snapshot, which somebody has put back on purpose.
	if found.replaces(known) && s.refill != nil && !slices.Contains(s.pastOrigins, found.origin) {
		if err := s.refill(ctx, known.origin); err != nil {
			return fmt.Errorf("refill an etcd that has lost its data: %w", err)
		}
		if known.origin != "" {
			s.pastOrigins = append(s.pastOrigins, known.origin)
		}
	}
	if found.origin != known.origin {
		s.accept(found)
	}
	return nil
}

// label is what etcd's data says of itself. A missing part is empty.
type label struct {
	format, origin string
	// bornNamed says that the origin was stored with the format, not added to older data.
	bornNamed bool
}

// replaces reports whether the data that had the known label has been lost. Data
// from before there were origins has none, for as long as etcd is too full to take one.
func (l label) replaces(known label) bool {
	if known.origin != "" {
		return l.origin != known.origin
	}
	return known.format != "" && (l.format == "" || l.bornNamed)
}

func (s *Store) readLabel(ctx context.Context) (label, error) {
	replies, err := s.Read(ctx, Range{Key: formatKey}, Range{Key: OriginKey})
	if err != nil {
		return label{}, err
	}
	format, origin := replies[0], replies[1]
	together := len(format.Kvs) > 0 && len(origin.Kvs) > 0 && format.Kvs[0].CreateRevision == origin.Kvs[0].CreateRevision
	return label{format: valueIn(format), origin: valueIn(origin), bornNamed: together}, nil
}

// claimLabel returns the label, once it has stored the parts that were missing.
// A full etcd is left without them.
func (s *Store) claimLabel(ctx context.Context) (label, error) {
	found, err := s.readLabel(ctx)
	if err != nil || (found.format != "" && found.origin != "") {
		return found, err
	}
	claim := func(key, value string) clientv3.Op {
		return clientv3.OpTxn([]clientv3.Cmp{Absent(key)}, []clientv3.Op{clientv3.OpPut(key, value)}, nil)
	}
	_, err = s.Client.Txn(ctx).Then(claim(formatKey, strconv.Itoa(Format)), claim(OriginKey, rand.Text())).Commit()
	if err != nil && !IsFull(err) {
		return label{}, err
	}
	return s.readLabel(ctx)
}

// knownFormat accepts data that has no format yet.
func knownFormat(stored string) error {
	switch version, err := strconv.Atoi(stored); {
	case stored == "":
	case err != nil || version < 1:
		return fmt.Errorf("etcd key %s%s holds %q, which is not a format version", root, formatKey, stored)
	case version > Format:
		return fmt.Errorf("etcd holds data of format %d, and this hub reads only up to format %d: run a newer hub", version, Format)
	}
	return nil
}
