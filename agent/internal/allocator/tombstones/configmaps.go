package tombstones

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// labelSegment marks the ConfigMaps, and holds the number of each.
	labelSegment = "regatta.dev/ended-ids"
	dataKey      = "ids"
)

// ConfigMaps is a Storage of one ConfigMap for each segment, named ended-ids.<number>.
type ConfigMaps struct {
	// Client must read past any cache.
	Client    client.Client
	Namespace string
}

// List implements Storage.
func (c ConfigMaps) List(ctx context.Context) ([]Segment, error) {
	var list corev1.ConfigMapList
	if err := c.Client.List(ctx, &list, client.InNamespace(c.Namespace), client.HasLabels{labelSegment}); err != nil {
		return nil, err
	}
	var segments []Segment
	for _, stored := range list.Items {
		number, _ := strconv.Atoi(stored.Labels[labelSegment])
		s := Segment{Number: number, Text: stored.Data[dataKey], Version: stored.ResourceVersion}
		if c.configMap(s).Name == stored.Name { // else it is somebody's copy
			segments = append(segments, s)
		}
	}
	slices.SortFunc(segments, func(a, b Segment) int { return a.Number - b.Number })
	return segments, nil
}

// Put implements Storage.
func (c ConfigMaps) Put(ctx context.Context, s Segment) (version string, err error) {
	stored := c.configMap(s)
	if s.Version == "" {
		err = c.Client.Create(ctx, stored)
	} else {
		err = c.Client.Update(ctx, stored)
	}
	return stored.ResourceVersion, err
}

// Delete implements Storage.
func (c ConfigMaps) Delete(ctx context.Context, s Segment) error {
	return client.IgnoreNotFound(c.Client.Delete(ctx, c.configMap(s), client.Preconditions{ResourceVersion: &s.Version}))
}

func (c ConfigMaps) configMap(s Segment) *corev1.ConfigMap {
	number := strconv.Itoa(s.Number)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Namespace, Name: "ended-ids." + number, ResourceVersion: s.Version,
			Labels: map[string]string{labelSegment: number},
		},
		Data: map[string]string{dataKey: s.Text},
	}
}
