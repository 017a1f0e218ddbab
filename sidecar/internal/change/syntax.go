package change

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

const (
	maxNameLength = 63
	// maxKeyLength leaves room for the part of the prefix that follows its slash.
	maxKeyLength = maxNameLength - len("sdk-")
)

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
	return status.Errorf(codes.InvalidArgument,
		"invalid %s %.80q: use up to %d letters, digits, '-', '_' and '.', with a letter or digit at each end", what, text, maxLength)
}
