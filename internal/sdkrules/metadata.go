package sdkrules

import (
	"fmt"
	"strings"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// Prefix starts the stored key of every label and annotation that a game sets.
const Prefix = "agones.dev/sdk-"

const (
	maxNameLength = 63
	// maxKeyLength leaves room for the part of the prefix that follows its slash.
	maxKeyLength = maxNameLength - len("sdk-")
)

// MetadataBytes is the size of the labels and annotations that a game has set.
func MetadataBytes(labels, annotations map[string]string) (size int) {
	for _, entries := range []map[string]string{labels, annotations} {
		for key, value := range entries {
			if strings.HasPrefix(key, Prefix) {
				size += len(key) + len(value)
			}
		}
	}
	return size
}

// CheckSyntax refuses a label or annotation that Kubernetes would not store.
func CheckSyntax(call *sidecarv1.Call) error {
	label, annotation := call.GetLabel(), call.GetAnnotation()
	switch {
	case label != nil && !isName(label.GetKey(), maxKeyLength):
		return invalid("label key", label.GetKey(), maxKeyLength)
	case label.GetValue() != "" && !isName(label.GetValue(), maxNameLength):
		return invalid("label value", label.GetValue(), maxNameLength)
	case annotation != nil && !isName(annotation.GetKey(), maxKeyLength):
		return invalid("annotation key", annotation.GetKey(), maxKeyLength)
	}
	return nil
}

func isName(text string, maxLength int) bool {
	const punctuation = "-_."
	foreign := func(r rune) bool {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !alphanumeric && !strings.ContainsRune(punctuation, r)
	}
	return text != "" && len(text) <= maxLength && !strings.ContainsFunc(text, foreign) && strings.Trim(text, punctuation) == text
}

func invalid(what, text string, maxLength int) error {
	return fmt.Errorf(
		"invalid %s %.80q: use up to %d letters, digits, '-', '_' and '.', with a letter or digit at each end", what, text, maxLength)
}
