package kubeapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubeyaml "sigs.k8s.io/yaml"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/bounds"
	"github.com/regatta-dev/regatta/internal/textfile"
)

const (
	mediaJSON = runtime.ContentTypeJSON
	mediaYAML = runtime.ContentTypeYAML
)

// read returns the request's allocation as the reply will show it, but for its status.
func read(w http.ResponseWriter, r *http.Request) (*allocationv1.GameServerAllocation, error) {
	body, err := readJSON(w, r)
	if err != nil {
		return nil, err
	}
	var gsa *allocationv1.GameServerAllocation
	if err := kubejson.Unmarshal(body, &gsa); err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body is not a %s: %v", kind, err))
	}
	// An empty spec takes any server, so only what is clearly meant as one may pass for it.
	want := metav1.TypeMeta{APIVersion: allocationv1.GroupVersion.String(), Kind: kind}
	if gsa == nil || cmp.Or(gsa.APIVersion, want.APIVersion) != want.APIVersion || cmp.Or(gsa.Kind, kind) != kind {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body is not a %s of %s", kind, want.APIVersion))
	}
	gsa.TypeMeta = want
	gsa.Namespace = r.PathValue("namespace")
	gsa.CreationTimestamp = metav1.Now()
	gsa.Default()
	return gsa, nil
}

func readJSON(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	media, _, _ := mime.ParseMediaType(cmp.Or(r.Header.Get("Content-Type"), mediaJSON))
	if media != mediaJSON && media != mediaYAML {
		return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status:  metav1.StatusFailure,
			Code:    http.StatusUnsupportedMediaType,
			Reason:  metav1.StatusReasonUnsupportedMediaType,
			Message: "the Content-Type must be " + mediaJSON + " or " + mediaYAML,
		}}
	}
	limits := alloc.WireLimits()
	encoded := limits
	if media == mediaYAML {
		encoded.Bytes = maxYAMLBytes
	}
	body, err := encoded.Read(w, r)
	body = textfile.Decode(body)
	if err == nil && media == mediaYAML {
		body, err = yamlToJSON(body, limits.Bytes)
	}
	if err == nil {
		err = limits.CheckJSON(body)
	}
	if err != nil {
		return nil, bodyError(media, err)
	}
	return body, nil
}

func bodyError(media string, err error) *apierrors.StatusError {
	if large, ok := errors.AsType[*bounds.TooLargeError](err); ok {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d bytes of %s", large.Limit, media))
	}
	if many, ok := errors.AsType[*bounds.TooManyError](err); ok {
		const uncounted = -1
		return statusError("", alloc.Invalid(field.TooMany(field.NewPath(many.Path), uncounted, many.Limit)))
	}
	return apierrors.NewBadRequest(fmt.Sprintf("read the body: %v", err))
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewInternalError(err)
	}
	status := failure.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	write(w, r, int(status.Code), &status)
}

func write(w http.ResponseWriter, r *http.Request, code int, object runtime.Object) {
	media, marshal := mediaJSON, json.Marshal
	if prefersYAML(r.Header.Get("Accept")) {
		media, marshal = mediaYAML, kubeyaml.Marshal
	}
	body, err := marshal(object)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", media)
	w.WriteHeader(code)
	_, _ = w.Write(body) // the caller has gone
}

func prefersYAML(accept string) bool {
	for accepted := range strings.SplitSeq(accept, ",") {
		if media, _, _ := mime.ParseMediaType(accepted); media == mediaJSON || media == mediaYAML {
			return media == mediaYAML
		}
	}
	return false
}

const (
	// maxYAMLBytes is low because YAML cannot be counted without being parsed,
	// which takes up to a hundred times its size. Kubernetes's clients send JSON.
	maxYAMLBytes = 64 << 10
	// nodeBytes is what each value counts for beside its text.
	nodeBytes = 16
)

// yamlToJSON refuses a body whose aliases would make it larger than limit.
func yamlToJSON(body []byte, limit int) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(body, &document); err != nil {
		return nil, err
	}
	if roomAfter(&document, limit) < 0 {
		return nil, &bounds.TooLargeError{Limit: limit}
	}
	return kubeyaml.YAMLToJSON(body)
}

// roomAfter takes a node's size, with its aliases expanded, from room. It stops once that is negative.
func roomAfter(node *yaml.Node, room int) int {
	room -= nodeBytes + len(node.Value)
	if node.Alias != nil && room >= 0 {
		return roomAfter(node.Alias, room)
	}
	for i := 0; i < len(node.Content) && room >= 0; i++ {
		room = roomAfter(node.Content[i], room)
	}
	return room
}
