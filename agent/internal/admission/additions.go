package admission

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// additions returns the patch that gives the written object what defaulted has
// beyond given. Storing defaulted itself would drop each false and "", and
// respell each quantity, which a GitOps tool takes for drift.
func additions(written []byte, given, defaulted object) ([]jsonpatch.Operation, error) {
	var trees [3]map[string]any
	for i, version := range []any{json.RawMessage(written), given, defaulted} {
		text, err := json.Marshal(version)
		if err != nil {
			return nil, err
		}
		// Unlike encoding/json, this keeps a counter's int64 out of a float.
		if err := kubejson.Unmarshal(text, &trees[i]); err != nil {
			return nil, err
		}
	}
	// A status is the agent's to set, whatever a copied manifest says.
	delete(trees[0], "status")
	return fill("", trees[0], trees[1], trees[2]), nil
}

// fill walks the JSON values at path. Typed clients write "" for a choice they
// have not made, so that is filled like a missing field.
func fill(path string, written, before, after any) []jsonpatch.Operation {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	if written == nil || written == "" {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", path, after)}
	}
	var patch []jsonpatch.Operation
	switch written := written.(type) {
	case map[string]any:
		before, _ := before.(map[string]any)
		after, _ := after.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(after)) {
			patch = append(patch, fill(path+"/"+pointerEscaper.Replace(key), written[key], before[key], after[key])...)
		}
	case []any:
		before, _ := before.([]any)
		after, _ := after.([]any)
		for i, item := range after {
			switch {
			case i >= len(written):
				patch = append(patch, jsonpatch.NewOperation("add", path+"/-", item))
			case written[i] != nil: // an "add" at an index would insert, and the schema refuses a null anyway
				patch = append(patch, fill(path+"/"+strconv.Itoa(i), written[i], before[i], item)...)
			}
		}
	}
	return patch
}
