package servers

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/lru"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// maxShared is how many different values of each shared part a decoder remembers.
const maxShared = 256

// decoder decodes servers. The parts that all of a set have in common are
// decoded only once, and shared in memory.
type decoder struct {
	templates shared[corev1.PodTemplateSpec]
	labels    shared[map[string]string]
	owners    shared[[]metav1.OwnerReference]
}

func newDecoder() decoder {
	return decoder{newShared[corev1.PodTemplateSpec](), newShared[map[string]string](), newShared[[]metav1.OwnerReference]()}
}

// shared remembers what it has decoded, by the hash of the text.
type shared[T any] struct{ known *lru.Cache }

func newShared[T any]() shared[T] { return shared[T]{lru.New(maxShared)} }

// decode returns the zero value if there is no text, and with an error.
func (s shared[T]) decode(raw []byte) (zero T, err error) {
	if raw == nil {
		return zero, nil
	}
	key := sha256.Sum256(raw)
	if known, ok := s.known.Get(key); ok {
		return *known.(*T), nil
	}
	value := new(T)
	if err := kubejson.Unmarshal(raw, value); err != nil {
		return zero, err
	}
	s.known.Add(key, value)
	return *value, nil
}

// storedServer is a GameServer whose costly or unchecked parts are left undecoded.
type storedServer struct {
	metav1.TypeMeta
	Metadata struct {
		metav1.ObjectMeta
		Labels          json.RawMessage `json:"labels"`
		OwnerReferences json.RawMessage `json:"ownerReferences"`
		ManagedFields   json.RawMessage `json:"managedFields"`
	} `json:"metadata"`
	Spec struct {
		agonesv1.GameServerSpec
		Template json.RawMessage `json:"template"`
	} `json:"spec"`
	Status struct {
		agonesv1.GameServerStatus
		ReservedUntil json.RawMessage `json:"reservedUntil"`
	} `json:"status"`
}

// server decodes one server. An update can put anything into the Pod template, which
// has no schema, and the API server takes times that Go does not. A server is read without
// such a part: otherwise one bad edit would stop the watch, and with it every server in the cluster.
func (d decoder) server(raw []byte) (*agonesv1.GameServer, error) {
	var stored storedServer
	if err := kubejson.Unmarshal(raw, &stored); err != nil {
		return nil, fmt.Errorf("decode a GameServer: %w", err)
	}
	gs := &agonesv1.GameServer{
		TypeMeta: stored.TypeMeta, ObjectMeta: stored.Metadata.ObjectMeta,
		Spec: stored.Spec.GameServerSpec, Status: stored.Status.GameServerStatus,
	}
	var errs [2]error
	gs.Labels, errs[0] = d.labels.decode(stored.Metadata.Labels)
	gs.OwnerReferences, errs[1] = d.owners.decode(stored.Metadata.OwnerReferences)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("decode the metadata of GameServer %s: %w", Key(gs), err)
	}
	gs.Spec.Template, _ = d.templates.decode(stored.Spec.Template)
	if until := stored.Status.ReservedUntil; until != nil && json.Unmarshal(until, &gs.Status.ReservedUntil) != nil {
		gs.Status.ReservedUntil = nil
	}
	return gs, nil
}

func (d decoder) list(raw []byte) (*agonesv1.GameServerList, error) {
	var page struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(raw, &page); err != nil {
		return nil, fmt.Errorf("decode a list of GameServers: %w", err)
	}
	list := &agonesv1.GameServerList{ListMeta: page.Metadata, Items: make([]agonesv1.GameServer, len(page.Items))}
	for i, item := range page.Items {
		gs, err := d.server(item)
		if err != nil {
			return nil, err
		}
		list.Items[i] = *gs
	}
	return list, nil
}

// eventDecoder reads the body of a watch.
type eventDecoder struct {
	body    io.Closer
	json    *json.Decoder
	servers decoder
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := d.json.Decode(&event); err != nil {
		return "", nil, err // unwrapped, because the watcher compares it with io.EOF
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, json.Unmarshal(event.Object, status)
	}
	gs, err := d.servers.server(event.Object)
	return event.Type, gs, err
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
