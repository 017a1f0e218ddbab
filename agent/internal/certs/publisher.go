package certs

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	publishEvery   = 10 * time.Second
	apiServiceName = "v1.allocation.agones.dev"
)

// Publisher keeps the source's CA in the objects that send the API server to the
// agent. Nothing secret or random then has to be in a chart.
type Publisher struct {
	// Client must not read from a cache.
	Client client.Client
	Source Source
	// Name is that of both webhook configurations.
	Name string
	Log  *slog.Logger
}

// Start repairs the bundles until ctx ends.
func (p *Publisher) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := p.Publish(ctx); err != nil && ctx.Err() == nil {
			p.Log.Warn("the API server may not trust the agent", "error", err)
		}
	}, publishEvery)
	return nil
}

// Publish writes the bundle wherever it differs.
func (p *Publisher) Publish(ctx context.Context) error {
	admission := schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	aggregation := schema.GroupVersion{Group: "apiregistration.k8s.io", Version: "v1"}
	return errors.Join(
		p.publishTo(ctx, admission.WithKind("MutatingWebhookConfiguration"), p.Name),
		p.publishTo(ctx, admission.WithKind("ValidatingWebhookConfiguration"), p.Name),
		p.publishTo(ctx, aggregation.WithKind("APIService"), apiServiceName),
	)
}

func (p *Publisher) publishTo(ctx context.Context, kind schema.GroupVersionKind, name string) error {
	bundle := base64.StdEncoding.EncodeToString(p.Source.CABundle())
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(kind)
		if err := p.Client.Get(ctx, client.ObjectKey{Name: name}, obj); err != nil {
			return err
		}
		stale := false
		for _, holder := range bundleHolders(obj) {
			stale = stale || holder["caBundle"] != bundle
			holder["caBundle"] = bundle
		}
		if !stale {
			return nil
		}
		return p.Client.Update(ctx, obj)
	})
	if err != nil {
		return fmt.Errorf("put the agent's CA into %s %s: %w", kind.Kind, name, err)
	}
	return nil
}

// bundleHolders returns the parts of an APIService or a webhook configuration that have a caBundle.
func bundleHolders(obj *unstructured.Unstructured) []map[string]any {
	if spec, ok := obj.Object["spec"].(map[string]any); ok {
		return []map[string]any{spec}
	}
	var holders []map[string]any
	webhooks, _ := obj.Object["webhooks"].([]any)
	for _, entry := range webhooks {
		webhook, _ := entry.(map[string]any)
		if config, ok := webhook["clientConfig"].(map[string]any); ok {
			holders = append(holders, config)
		}
	}
	return holders
}
