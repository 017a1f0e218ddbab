package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	barePath       = "/apis/bench.regatta.dev/v1/namespaces/" + namespace + "/bares"
	bareDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: bares.bench.regatta.dev}
spec:
  group: bench.regatta.dev
  scope: Namespaced
  names: {kind: Bare, plural: bares}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`
)

// bareWriter makes the baseline: one merge patch of a custom resource that has
// no schema, and holds a copy of a GameServer's spec, status and labels.
type bareWriter struct {
	site *site
	// idle holds the names of the objects that nobody is writing, so that no two writes collide.
	idle   chan string
	writes atomic.Int64
}

func newBareWriter(ctx context.Context, s *site, like *agonesv1.GameServer, callers int) (*bareWriter, error) {
	if err := s.create(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", bareDefinition); err != nil {
		return nil, err
	}
	if err := await(ctx, stepTimeout, func() error { return s.kube.Get().AbsPath(barePath).Do(ctx).Error() }); err != nil {
		return nil, fmt.Errorf("define the resource for bare writes: %w", err)
	}
	w := &bareWriter{site: s, idle: make(chan string, callers)}
	// The API server holds each create for 2 s while a definition is new.
	created := timeCalls(ctx, callers, callers, func(ctx context.Context, i int) error {
		object := agonesv1.GameServer{Spec: like.Spec, Status: like.Status}
		object.APIVersion, object.Kind = "bench.regatta.dev/v1", "Bare"
		object.Name, object.Labels = fmt.Sprint("bare-", i), like.Labels
		manifest, err := json.Marshal(&object)
		if err != nil {
			return err
		}
		w.idle <- object.Name
		return s.create(ctx, barePath, string(manifest))
	})
	return w, created.err
}

// write always changes the object, because the API server stores nothing otherwise.
func (w *bareWriter) write(ctx context.Context, _ int) error {
	name := <-w.idle
	defer func() { w.idle <- name }()
	patch := fmt.Appendf(nil, `{"status":{"state":"Written%d"}}`, w.writes.Add(1))
	if err := w.site.kube.Patch(types.MergePatchType).AbsPath(barePath, name).Body(patch).Do(ctx).Error(); err != nil {
		return fmt.Errorf("make a bare write: %w", err)
	}
	return nil
}
