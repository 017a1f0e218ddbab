package local

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	"github.com/regatta-dev/regatta/sidecar/internal/api"
)

// Checklist compares the calls that an SDK makes with those that it should make.
type Checklist struct {
	expected []api.Kind
	meta     *sdkpb.GameServer_ObjectMeta

	mu   sync.Mutex
	seen []api.Kind
}

// NewChecklist expects the named calls, and no others, on gs.
func NewChecklist(names []string, gs *sdkpb.GameServer) (*Checklist, error) {
	c := &Checklist{meta: gs.GetObjectMeta()}
	for _, name := range names {
		if !slices.Contains(api.Kinds(), api.Kind(name)) {
			return nil, fmt.Errorf("cannot expect the call %q: choose from %v (player tracking is not offered)", name, api.Kinds())
		}
		c.expected = append(c.expected, api.Kind(name))
	}
	return c, nil
}

// Observe ticks off a call. Metadata counts only with a value that shows that the SDK read the server.
func (c *Checklist) Observe(request api.Request) {
	if request.Kind == api.SetLabel && request.Value != strconv.FormatInt(c.meta.GetCreationTimestamp(), 10) ||
		request.Kind == api.SetAnnotation && request.Value != c.meta.GetUid() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.seen, request.Kind) {
		c.seen = append(c.seen, request.Kind)
	}
}

// Verdict returns an error unless the calls seen are exactly those expected.
func (c *Checklist) Verdict() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	missing, unexpected := without(c.expected, c.seen), without(c.seen, c.expected)
	if len(missing)+len(unexpected) > 0 {
		return fmt.Errorf("the test failed: missing calls %v, unexpected calls %v", missing, unexpected)
	}
	return nil
}

func without(kinds, others []api.Kind) []api.Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(kind api.Kind) bool { return slices.Contains(others, kind) })
}
