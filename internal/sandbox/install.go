package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/regatta-dev/regatta/internal/manifests"
)

// install creates what a real installation has, but for the Deployment: the
// agent runs outside the cluster, and an ExternalName Service leads to it.
func (c *cluster) install(ctx context.Context) error {
	objects, err := readManifests(manifests.Agent())
	if err != nil {
		return err
	}
	if err := grantRights(ctx, c.objects); err != nil {
		return err
	}
	agent := netip.MustParseAddrPort(c.service[apiAddress])
	for _, namespaces := range []bool{true, false} {
		group, ctx := errgroup.WithContext(ctx)
		for _, object := range objects {
			if (object.GetKind() == "Namespace") == namespaces {
				redirect(object, agent.Port())
				group.Go(func() error { return create(ctx, c.objects, object) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	_, err = c.client.Services(agentNamespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: agentName},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: agent.Addr().String()},
	}, metav1.CreateOptions{})
	return err
}

func readManifests(files fs.FS) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	err := fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".yaml") {
			return err
		}
		text, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
			var object *unstructured.Unstructured
			if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("read %s: %w", path, err)
			}
			if object != nil {
				objects = append(objects, object)
			}
		}
	})
	return objects, err
}

// redirect changes the port of an object's references to the agent's Service.
func redirect(object *unstructured.Unstructured, port uint16) {
	setPort := func(holder any, path ...string) {
		fields, _ := holder.(map[string]any)
		service, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
		if reference, ok := service.(map[string]any); ok {
			reference["port"] = int64(port)
		}
	}
	setPort(object.Object, "spec", "service")
	webhooks, _ := object.Object["webhooks"].([]any)
	for _, webhook := range webhooks {
		setPort(webhook, "clientConfig", "service")
	}
}

// create returns when the object exists, and a CRD when its kind is served.
func create(ctx context.Context, client dynamic.Interface, object *unstructured.Unstructured) error {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind()) // right for all built-in kinds in use
	objects := client.Resource(resource).Namespace(object.GetNamespace())
	if _, err := objects.Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	if object.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	return poll(ctx, func(ctx context.Context) error { return checkCondition(ctx, objects, object.GetName(), "Established") })
}

func checkCondition(ctx context.Context, objects dynamic.ResourceInterface, name, condition string) error {
	object, err := objects.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, entry := range conditions {
		if fields, _ := entry.(map[string]any); fields["type"] == condition {
			if fields["status"] == "True" {
				return nil
			}
			return fmt.Errorf("%s is not %s: %v", name, condition, fields["message"])
		}
	}
	return fmt.Errorf("%s is not yet %s", name, condition)
}
