// Package store opens the etcd in which the hub keeps what must last.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// Format is the version of the stored data that this hub reads and writes.
	Format = 1
	// Timeout bounds one operation that is not on the path of an allocation.
	Timeout = 5 * time.Second

	root      = "/regatta/"
	formatKey = "format"
)

// Config says which etcd to use.
type Config struct {
	// Endpoints are those of an external etcd. With none, one is embedded.
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
	// Dir holds the embedded etcd's data.
	Dir string
}

// Store is an open etcd whose data is of a format that this hub knows.
type Store struct {
	// Client sees only the hub's own keys, and without their common prefix.
	Client *clientv3.Client

	log  *slog.Logger
	stop func() // ends the embedded server, if there is one
}

// Open waits until etcd answers, or ctx ends.
func Open(ctx context.Context, cfg Config, log *slog.Logger) (*Store, error) {
	s := &Store{log: log, stop: func() {}}
	var err error
	if len(cfg.Endpoints) == 0 {
		s.Client, s.stop, err = startEmbedded(ctx, cfg.Dir)
	} else {
		s.Client, err = dial(cfg)
	}
	if err != nil {
		return nil, err
	}
	s.Client.KV = namespace.NewKV(s.Client.KV, root)
	s.Client.Watcher = namespace.NewWatcher(s.Client.Watcher, root)
	s.Client.Lease = namespace.NewLease(s.Client.Lease, root)
	if err := s.checkFormat(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the client, and stops an embedded server.
func (s *Store) Close() {
	_ = s.Client.Close() // reports only that its own context has ended
	s.stop()
}

// Unavailable is the answer to a caller whose request needed etcd and failed.
func Unavailable(doing string, err error) error {
	return status.Errorf(codes.Unavailable, "%s: the hub's etcd did not answer: %v", doing, err)
}

// Absent holds in a transaction if key does not exist.
func Absent(key string) clientv3.Cmp { return Unchanged(key, 0) }

// Unchanged holds in a transaction if key was last written at revision.
func Unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

func dial(cfg Config) (*clientv3.Client, error) {
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 2 * time.Second // gRPC's two minutes would outlast most outages
	config := clientv3.Config{
		Endpoints:            cfg.Endpoints,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: Timeout,
		DialOptions:          []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: Timeout})},
		Logger:               zap.NewNop(),
	}
	if cfg.CAFile != "" || cfg.CertFile != "" || cfg.KeyFile != "" {
		files := transport.TLSInfo{TrustedCAFile: cfg.CAFile, CertFile: cfg.CertFile, KeyFile: cfg.KeyFile}
		var err error
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("read the certificates for etcd: %w", err)
		}
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}
	return client, nil
}

func (s *Store) checkFormat(ctx context.Context) error {
	for {
		stored, err := s.claimFormat(ctx)
		if err == nil {
			return knownFormat(stored)
		}
		s.log.Warn("waiting for etcd", "error", err)
		if !pause(ctx) {
			return fmt.Errorf("wait for etcd: %w", errors.Join(ctx.Err(), err))
		}
	}
}

// claimFormat returns the stored format, which it sets if there is none.
func (s *Store) claimFormat(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	ours := strconv.Itoa(Format)
	reply, err := s.Client.Txn(ctx).If(Absent(formatKey)).
		Then(clientv3.OpPut(formatKey, ours)).Else(clientv3.OpGet(formatKey)).Commit()
	if err != nil || reply.Succeeded {
		return ours, err
	}
	return string(reply.Responses[0].GetResponseRange().Kvs[0].Value), nil
}

func knownFormat(stored string) error {
	switch version, err := strconv.Atoi(stored); {
	case err != nil || version < 1:
		return fmt.Errorf("etcd key %s%s holds %q, which is not a format version", root, formatKey, stored)
	case version > Format:
		return fmt.Errorf("etcd holds data of format %d, and this hub reads only up to format %d: run a newer hub", version, Format)
	}
	return nil
}

// pause waits before a retry, and reports whether ctx still lives.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Second):
		return true
	}
}
