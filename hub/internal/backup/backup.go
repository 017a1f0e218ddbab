package backup

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/store"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	versionKey   = policystore.Prefix + policystore.VersionKey
	restoringKey = policystore.Prefix + policystore.RestoringKey
	emptiedKey   = policystore.Prefix + policystore.EmptiedKey

	// etcd takes 1.5 MiB and 128 operations in a transaction, and a step has up to two.
	batchBytes = 1 << 20
	batchSteps = 60
	// timeout is for one read or write, which may be large.
	timeout = 30 * time.Second
)

// ErrOutdated says that nothing was restored, because the data changed after the plan was made.
var ErrOutdated = status.Error(codes.Aborted, "the hub's data keeps changing, and nothing was restored: run it again")

// errEmptied keeps a daily job from replacing the backup that is needed now.
var errEmptied = status.Error(codes.FailedPrecondition,
	"etcd came back empty, so a backup would lack the GlobalFleets: restore one, or apply your policy files, first")

// Manager makes and restores backups. Its errors are gRPC statuses.
type Manager struct {
	Store    *store.Store
	Tokens   *auth.Tokens
	Registry *registry.Registry
	Policies *policystore.Store
	Log      *slog.Logger
}

// state is what etcd held at one revision.
type state struct {
	origin  string
	entries map[string]store.Entry
}

func (s state) has(key string) bool { return s.entries[key].Revision != 0 }

func (s state) unchanged(key string) clientv3.Cmp {
	return store.Unchanged(key, s.entries[key].Revision)
}

// Take returns the hub's state at one revision.
func (m *Manager) Take(ctx context.Context) (*File, error) {
	live, err := m.readRecognised(ctx)
	if err != nil {
		return nil, err
	}
	if live.has(restoringKey) {
		return nil, policystore.ErrRestoring
	} else if live.has(emptiedKey) {
		return nil, errEmptied
	}
	file := &File{
		header:  header{Kind: fileKind, Format: store.Format, Created: time.Now().UTC(), Origin: live.origin},
		Records: map[string]json.RawMessage{},
	}
	for _, prefix := range prefixes() {
		for _, key := range keysUnder(live.entries, prefix) {
			file.Records[key] = live.entries[key].Value
		}
	}
	return file, nil
}

// Plan works out what restoring a file would do now.
func (m *Manager) Plan(ctx context.Context, file *File) (*Plan, error) {
	live, err := m.readRecognised(ctx)
	if err != nil {
		return nil, err
	}
	return newPlan(file, live), nil
}

// Restore carries out a plan, and tells done of each change once it is stored.
// If that takes several transactions, no policy is placed or changed until the last.
func (m *Manager) Restore(ctx context.Context, plan *Plan, done func(*hubv1.PolicyChange)) error {
	all, version := batches(plan.steps), plan.live.entries[versionKey].Revision
	for i, batch := range all {
		whole := together(version, batch)
		if i < len(all)-1 {
			whole.ops = append(whole.ops, clientv3.OpPut(restoringKey, ""))
		} else {
			whole.ops = append(whole.ops, clientv3.OpDelete(restoringKey), clientv3.OpDelete(emptiedKey))
		}
		var err error
		if version, err = m.commit(ctx, whole); err != nil {
			return interrupted(err, i)
		}
		for _, s := range batch {
			if s.change != nil {
				done(s.change)
			}
		}
		m.await(ctx, whole, version)
	}
	return nil
}

// together makes one change of policy out of a batch, which follows the one at version.
func together(version int64, batch []step) step {
	whole := step{conditions: []clientv3.Cmp{store.Unchanged(versionKey, version)}, ops: []clientv3.Op{clientv3.OpPut(versionKey, "")}}
	for _, s := range batch {
		whole.conditions = append(whole.conditions, s.conditions...)
		whole.ops = append(whole.ops, s.ops...)
	}
	return whole
}

func (m *Manager) readRecognised(ctx context.Context) (state, error) {
	recognising, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := m.Store.Recognise(recognising); err != nil {
		return state{}, store.Unavailable("read the hub's data", err)
	}
	return m.read(ctx)
}

func (m *Manager) read(ctx context.Context) (state, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ranges := []store.Range{{Key: store.OriginKey}, {Key: versionKey}, {Key: restoringKey}, {Key: emptiedKey}}
	for _, prefix := range append(prefixes(), refilledPrefix) {
		ranges = append(ranges, store.Range{Key: prefix, Prefix: true})
	}
	replies, err := m.Store.Read(ctx, ranges...)
	if err != nil {
		return state{}, store.Unavailable("read the hub's data", err)
	}
	live := state{entries: map[string]store.Entry{}}
	for _, reply := range replies {
		for _, kv := range reply.Kvs {
			live.entries[string(kv.Key)] = store.Entry{Key: string(kv.Key), Value: kv.Value, Revision: kv.ModRevision}
		}
	}
	live.origin = string(live.entries[store.OriginKey].Value)
	return live, nil
}

func (m *Manager) commit(ctx context.Context, s step) (revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if revision, err = m.Store.Commit(ctx, s.conditions, s.ops...); err != nil {
		return 0, store.Unavailable("store the backup", err)
	} else if revision == 0 {
		return 0, status.Error(codes.Aborted, "the hub's data changed during the restore")
	}
	return revision, nil
}

// await gives this replica a moment to see what was written, which is stored either way.
func (m *Manager) await(ctx context.Context, written step, revision int64) {
	ctx, cancel := context.WithTimeout(ctx, store.Timeout)
	defer cancel()
	for prefix, await := range map[string]func(context.Context, int64) error{
		tokens: m.Tokens.Await, memberships: m.Registry.Await, policystore.Prefix: m.Policies.Await,
	} {
		if slices.ContainsFunc(written.ops, func(op clientv3.Op) bool { return strings.HasPrefix(string(op.KeyBytes()), prefix) }) {
			_ = await(ctx, revision)
		}
	}
}

func interrupted(err error, stored int) error {
	s := status.Convert(err)
	if stored == 0 && s.Code() == codes.Aborted {
		return ErrOutdated
	}
	return status.Errorf(s.Code(), "%s; the restore may be unfinished, and no fleet is placed until it is: run it again", s.Message())
}

// batches groups the steps that write into transactions, of which there is at least one.
func batches(steps []step) [][]step {
	all, size := [][]step{nil}, 0
	for _, s := range steps {
		if len(s.ops) == 0 {
			continue
		}
		if last := all[len(all)-1]; len(last) == batchSteps || (len(last) > 0 && size+store.SizeOf(s.ops) > batchBytes) {
			all, size = append(all, nil), 0
		}
		all[len(all)-1] = append(all[len(all)-1], s)
		size += store.SizeOf(s.ops)
	}
	return all
}
