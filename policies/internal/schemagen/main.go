// Command schemagen writes the JSON Schema of policy files to schema.json. It
// runs in the policies folder, whose comments become the descriptions.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/regatta-dev/regatta/policies"
)

func main() {
	schema, err := generate(".")
	if err == nil {
		err = os.WriteFile("schema.json", schema, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "schemagen:", err)
		os.Exit(1)
	}
}

func generate(sourceDir string) ([]byte, error) {
	g, err := newGenerator(sourceDir)
	if err != nil {
		return nil, err
	}
	root := spec.Schema{}
	root.Schema, root.Title = "http://json-schema.org/draft-04/schema", "Regatta policy"
	for _, kind := range []reflect.Type{
		reflect.TypeFor[policies.Cluster](), reflect.TypeFor[policies.GlobalFleet](), reflect.TypeFor[policies.AllocationRoute](),
	} {
		document := g.object(kind)
		document.SetProperty("apiVersion", *spec.StringProperty().WithEnum(policies.APIVersion))
		document.SetProperty("kind", *spec.StringProperty().WithEnum(kind.Name()))
		root.OneOf = append(root.OneOf, *document.AddRequired("apiVersion", "kind"))
	}
	root.Definitions = g.definitions
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}
