package sdkpb_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	alphapb "github.com/regatta-dev/regatta/proto/agones/sdk/alpha"
	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// Game builds have these names, numbers and routes compiled in.
func TestTheSDKsWireFormatIsFixed(t *testing.T) {
	got := describe(t, sdkpb.File_agones_sdk_sdk_proto, betapb.File_agones_sdk_beta_beta_proto, alphapb.File_agones_sdk_alpha_alpha_proto)
	if diff := cmp.Diff(readLines(t, "testdata/sdk.txt"), got); diff != "" {
		t.Errorf("wire format (-promised +defined):\n%s", diff)
	}
}

// Sidecars outlive the agent that started them. Lines may be added to the file, and never changed.
func TestTheSidecarsProtocolOnlyGrows(t *testing.T) {
	got := describe(t, sidecarv1.File_regatta_sidecar_v1_sidecar_proto, sidecarv1.File_regatta_sidecar_v1_replica_proto)
	if diff := cmp.Diff(readLines(t, "testdata/sidecar.txt"), got); diff != "" {
		t.Errorf("wire format (-promised +defined):\n%s", diff)
	}
}

func readLines(t *testing.T, path string) []string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
}

// describe returns a sorted line for each call and each field.
func describe(t *testing.T, files ...protoreflect.FileDescriptor) (lines []string) {
	routes, stream := readRoutes(t), map[bool]string{true: "stream "}
	for _, file := range files {
		methods := file.Services().Get(0).Methods()
		for i := range methods.Len() {
			m := methods.Get(i)
			lines = append(lines, fmt.Sprintf("%s(%s%s) %s%s%s", m.FullName(),
				stream[m.IsStreamingClient()], m.Input().Name(), stream[m.IsStreamingServer()], m.Output().Name(), routes[string(m.FullName())]))
		}
		lines = append(lines, describeMessages(file.Messages())...)
	}
	slices.Sort(lines)
	return lines
}

func describeMessages(messages protoreflect.MessageDescriptors) (lines []string) {
	for i := range messages.Len() {
		message := messages.Get(i)
		if message.IsMapEntry() {
			continue
		}
		for j := range message.Fields().Len() {
			field := message.Fields().Get(j)
			lines = append(lines, fmt.Sprintf("%s = %d %s", field.FullName(), field.Number(), typeOf(field)))
		}
		lines = append(lines, describeMessages(message.Messages())...)
	}
	return lines
}

func typeOf(field protoreflect.FieldDescriptor) string {
	if field.IsMap() {
		return "map[" + typeOf(field.MapKey()) + "]" + typeOf(field.MapValue())
	}
	name := field.Kind().String()
	if field.Message() != nil {
		name = string(field.Message().Name())
	}
	if field.IsList() {
		return "[]" + name
	}
	return name
}

func readRoutes(t *testing.T) map[string]string {
	t.Helper()
	var config struct {
		HTTP struct {
			Rules []struct{ Selector, Get, Post, Put, Patch, Body string }
		}
	}
	if err := yaml.Unmarshal([]byte(strings.Join(readLines(t, "../../routes.yaml"), "\n")), &config); err != nil {
		t.Fatal(err)
	}
	routes := map[string]string{}
	for _, rule := range config.HTTP.Rules {
		for method, path := range map[string]string{"GET": rule.Get, "POST": rule.Post, "PUT": rule.Put, "PATCH": rule.Patch} {
			if path != "" {
				routes[rule.Selector] = strings.TrimRight(fmt.Sprintf(" at %s %s %s", method, path, rule.Body), " ")
			}
		}
	}
	return routes
}
