package servers

import (
	"encoding/json"
	"fmt"
	"io"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// decodeServer decodes one server. An update can put anything into the Pod template,
// which has no schema. Such a server is read without it: otherwise one bad edit
// would stop the watch, and with it every server in the cluster.
func decodeServer(raw []byte) (*agonesv1.GameServer, error) {
	gs := &agonesv1.GameServer{}
	if err := kubejson.Unmarshal(raw, gs); err != nil {
		sound, err := jsonpatch.MergePatch(raw, []byte(`{"spec":{"template":null},"status":{"reservedUntil":null}}`))
		if err == nil {
			gs = &agonesv1.GameServer{}
			err = kubejson.Unmarshal(sound, gs)
		}
		if err != nil {
			return nil, fmt.Errorf("decode a GameServer: %w", err)
		}
	}
	gs.ManagedFields = nil
	return gs, nil
}

func decodeList(raw []byte) (*agonesv1.GameServerList, error) {
	var page struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(raw, &page); err != nil {
		return nil, fmt.Errorf("decode a list of GameServers: %w", err)
	}
	list := &agonesv1.GameServerList{ListMeta: page.Metadata, Items: make([]agonesv1.GameServer, len(page.Items))}
	for i, item := range page.Items {
		gs, err := decodeServer(item)
		if err != nil {
			return nil, err
		}
		list.Items[i] = *gs
	}
	return list, nil
}

// eventDecoder reads the body of a watch.
type eventDecoder struct {
	body io.Closer
	json *json.Decoder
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
	gs, err := decodeServer(event.Object)
	return event.Type, gs, err
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
