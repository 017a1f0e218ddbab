package local

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/regatta-dev/regatta/internal/textfile"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
)

// manifest is the part of a GameServer that a game can see. The full type would
// bring Kubernetes's packages into the sidecar.
type manifest struct {
	Kind     string
	Metadata struct {
		Name, Namespace, UID string
		ResourceVersion      string `yaml:"resourceVersion"`
		Generation           int64
		CreationTimestamp    unixTime `yaml:"creationTimestamp"`
		DeletionTimestamp    unixTime `yaml:"deletionTimestamp"`
		Labels, Annotations  map[string]string
	}
	Spec struct {
		Health struct {
			Disabled            bool
			PeriodSeconds       int32 `yaml:"periodSeconds"`
			FailureThreshold    int32 `yaml:"failureThreshold"`
			InitialDelaySeconds int32 `yaml:"initialDelaySeconds"`
		}
	}
	// The fields of a status are single words, which both decoders match without tags.
	Status *sdkpb.GameServer_Status
}

// unixTime is written in RFC 3339.
type unixTime int64

func (t *unixTime) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return fmt.Errorf("%q is not a time such as 2030-01-02T15:04:05Z", text)
	}
	*t = unixTime(parsed.Unix())
	return nil
}

// UnmarshalYAML adds the line to an error.
func (t *unixTime) UnmarshalYAML(node *yaml.Node) error {
	if err := t.UnmarshalText([]byte(node.Value)); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

// parse reads one GameServer in YAML or JSON, and applies no defaults.
func parse(content []byte) (*sdkpb.GameServer, error) {
	content = textfile.Decode(content)
	decode := yaml.NewDecoder(bytes.NewReader(content)).Decode
	if json.Valid(content) { // JSON has escapes that the YAML parser lacks
		decode = json.NewDecoder(bytes.NewReader(content)).Decode
	}
	var found []*manifest
	for {
		var document *manifest
		if err := decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if document != nil {
			found = append(found, document)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("found %d documents where one GameServer belongs", len(found))
	}
	if kind := found[0].Kind; kind != "" && kind != "GameServer" {
		return nil, fmt.Errorf("found a %q where a GameServer belongs", kind)
	}
	gs := found[0].toSDK()
	if err := checkStatus(gs.GetStatus()); err != nil {
		return nil, err
	}
	return gs, nil
}

func (m *manifest) toSDK() *sdkpb.GameServer {
	meta, health := m.Metadata, m.Spec.Health
	status := cmp.Or(m.Status, &sdkpb.GameServer_Status{})
	status.Players = nil // player tracking is not offered
	return &sdkpb.GameServer{
		ObjectMeta: &sdkpb.GameServer_ObjectMeta{
			Name:              meta.Name,
			Namespace:         meta.Namespace,
			Uid:               meta.UID,
			ResourceVersion:   meta.ResourceVersion,
			Generation:        meta.Generation,
			CreationTimestamp: int64(meta.CreationTimestamp),
			DeletionTimestamp: int64(meta.DeletionTimestamp),
			Labels:            meta.Labels,
			Annotations:       meta.Annotations,
		},
		Spec: &sdkpb.GameServer_Spec{Health: &sdkpb.GameServer_Spec_Health{
			Disabled:            health.Disabled,
			PeriodSeconds:       health.PeriodSeconds,
			FailureThreshold:    health.FailureThreshold,
			InitialDelaySeconds: health.InitialDelaySeconds,
		}},
		Status: status,
	}
}

func checkStatus(status *sdkpb.GameServer_Status) error {
	for name, c := range status.GetCounters() {
		if c.GetCount() < 0 || c.GetCapacity() < 0 {
			return fmt.Errorf("status.counters[%q]: count and capacity may not be negative", name)
		}
	}
	for name, l := range status.GetLists() {
		if l.GetCapacity() < 0 {
			return fmt.Errorf("status.lists[%q]: capacity may not be negative", name)
		}
	}
	return nil
}
