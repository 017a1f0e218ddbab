package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

const (
	sourceDir   = "../.."
	policiesDir = "../../../../../policies"
)

func TestTheShippedSchemaIsCurrent(t *testing.T) {
	want, err := generate(sourceDir)
	if err != nil {
		t.Fatal(err)
	}
	if got := read(t, filepath.Join(policiesDir, "schema.json")); !bytes.Equal(got, want) {
		t.Error("schema.json is out of date: run make generate")
	}
}

func TestTheSchemaAcceptsTheExamplesAndCatchesMistakes(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(policiesDir, "schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		for document := range strings.SplitSeq(text, "\n---\n") {
			var value any
			if err := yaml.Unmarshal([]byte(document), &value); err != nil {
				t.Fatal(err)
			}
			if err := schema.Validate(value); err != nil {
				return err
			}
		}
		return nil
	}

	examples, err := filepath.Glob(filepath.Join(policiesDir, "examples", "*.yaml"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("found %d examples: %v", len(examples), err)
	}
	for _, path := range examples {
		if err := validate(string(read(t, path))); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	demo := string(read(t, filepath.Join(policiesDir, "examples", "demo.yaml")))
	for right, wrong := range map[string]string{"weight": "wieght", "image": "img", "7654": "76540", "MostReady": "Ready", "15ms": "15"} {
		if validate(strings.ReplaceAll(demo, right, wrong)) == nil {
			t.Errorf("the schema accepts %s for %s", wrong, right)
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
