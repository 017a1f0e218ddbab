// Package crd applies the rules that a cluster takes from the Fleet CRD's
// schema, such as ranges and lists of values, with no cluster at hand.
package crd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/regatta-dev/regatta/hub/internal/policies/internal/strict"
	"github.com/regatta-dev/regatta/internal/manifests"
)

var fleetSchema = sync.OnceValues(FleetSchema)

// FleetSchema returns the schema of a Fleet's spec in a policy.
func FleetSchema() (*spec.Schema, error) {
	data, err := fs.ReadFile(manifests.Agent(), "crds/agones.dev_fleets.yaml")
	if err != nil {
		return nil, err
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema spec.Schema }
			}
		}
	}
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, fmt.Errorf("read the Fleet CRD: %w", err)
	}
	fleet := new(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
	refuseBlanks("", fleet)
	return fleet, nil
}

// refuseBlanks takes away the 0 and the "" that a cluster accepts for a field
// that is left out. Manifests made for Agones have them, and a policy need not.
func refuseBlanks(name string, schema *spec.Schema) {
	schema.Enum = slices.DeleteFunc(schema.Enum, func(value any) bool { return value == "" })
	if strings.HasSuffix(name, "Port") || name == "failureThreshold" {
		schema.Minimum = new(1.0)
	}
	for name, property := range schema.Properties {
		refuseBlanks(name, &property)
		schema.Properties[name] = property
	}
	if schema.Items != nil {
		refuseBlanks("", schema.Items.Schema)
	}
}

// CheckFleet checks the Fleet spec at a path in a decoded document.
func CheckFleet(doc *strict.Document, path string) []strict.Problem {
	schema, err := fleetSchema()
	if err != nil {
		return []strict.Problem{doc.Problem(path, err.Error())}
	}
	fleet := doc.Value(path)
	if fleet == nil {
		return []strict.Problem{doc.Problem(path, "is required")}
	}
	var problems []strict.Problem
	for _, err := range validate.NewSchemaValidator(schema, nil, path, strfmt.Default).Validate(fleet).Errors {
		if broken, ok := errors.AsType[*openapierrors.Validation](err); ok {
			problems = append(problems, doc.Problem(broken.Name, explain(broken)))
		} else {
			problems = append(problems, doc.Problem(path, err.Error()))
		}
	}
	return problems
}

func explain(broken *openapierrors.Validation) string {
	if broken.Code() != openapierrors.EnumFailCode {
		return strings.TrimPrefix(broken.Error(), broken.Name+" in body ")
	}
	allowed := make([]string, len(broken.Values))
	for i, value := range broken.Values {
		allowed[i] = fmt.Sprint(value)
	}
	given := fmt.Sprint(broken.Value)
	return fmt.Sprintf("unknown value %q; %s", given, strict.Suggest(given, allowed))
}
