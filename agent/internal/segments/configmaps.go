// Package segments keeps what one leader must pass on to the next, in a few numbered ConfigMaps.
package segments

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Segment is one stored piece, which is written whole.
type Segment struct {
	Number int
	Data   string
	// Version guards a write. It is empty for a segment that has yet to be created.
	Version string
}

// Storage keeps segments.
type Storage interface {
	// List returns them in the order of their numbers.
	List(ctx context.Context) ([]Segment, error)
	Put(ctx context.Context, s Segment) (version string, err error)
	Delete(ctx context.Context, s Segment) error
}

// Kind is one series of ConfigMaps. Its fields are part of the stored format.
type Kind struct {
	// Name gives each the name <Name>.<number>, and the label regatta.dev/<Name> with its number.
	Name string
	// Key holds the data: in binaryData if that is Binary, and else in data.
	Key    string
	Binary bool
}

func (k Kind) label() string { return "regatta.dev/" + k.Name }

// ConfigMaps is a Storage of one ConfigMap for each segment.
type ConfigMaps struct {
	// Client must read past any cache.
	Client    client.Client
	Namespace string
	Kind      Kind
}

// List implements Storage.
func (c ConfigMaps) List(ctx context.Context) ([]Segment, error) {
	var list corev1.ConfigMapList
	if err := c.Client.List(ctx, &list, client.InNamespace(c.Namespace), client.HasLabels{c.Kind.label()}); err != nil {
		return nil, err
	}
	var segments []Segment
	for _, stored := range list.Items {
		number, _ := strconv.Atoi(stored.Labels[c.Kind.label()])
		if c.name(number) != stored.Name {
			continue // it is somebody's copy
		}
		s := Segment{Number: number, Data: stored.Data[c.Kind.Key], Version: stored.ResourceVersion}
		if c.Kind.Binary {
			s.Data = string(stored.BinaryData[c.Kind.Key])
		}
		segments = append(segments, s)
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

func (c ConfigMaps) name(number int) string { return c.Kind.Name + "." + strconv.Itoa(number) }

func (c ConfigMaps) configMap(s Segment) *corev1.ConfigMap {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: c.Namespace, Name: c.name(s.Number), ResourceVersion: s.Version,
		Labels: map[string]string{c.Kind.label(): strconv.Itoa(s.Number)},
	}}
	if c.Kind.Binary {
		stored.BinaryData = map[string][]byte{c.Kind.Key: []byte(s.Data)}
	} else {
		stored.Data = map[string]string{c.Kind.Key: s.Data}
	}
	return stored
}
