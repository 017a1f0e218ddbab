package allocator

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
)

// The limits of a request, beside those of its spec.
const (
	MaxIDLength      = 256
	MaxWait          = 10 * time.Minute
	MaxConfirm       = 10 * time.Minute
	MaxClaimDeadline = 24 * time.Hour
)

// Request asks for one server. Its deadline is its context's.
type Request struct {
	Namespace string
	// Spec need not be defaulted or valid. Its MultiClusterSetting is not acted on here.
	Spec allocationv1.GameServerAllocationSpec
	// ID and Attempt, both optional, make up the request's Key.
	ID, Attempt string
	// Wait is how long to wait, first come first served, when no server matches.
	Wait time.Duration
	// Confirm holds the reply until the game confirms. A server whose game has
	// not done so after this long is taken back, and another is tried.
	Confirm time.Duration
	// ClaimDeadline has the server taken back, after the reply, if its game has
	// not confirmed within this long. Neither it nor Confirm binds a re-allocation.
	ClaimDeadline time.Duration
	// DryRun returns the server that would be taken, and takes none.
	DryRun bool
}

// Key identifies a request: all requests with one key get one server. ID is
// the caller's. Attempt is the hub's, and must never be used twice.
type Key struct{ Namespace, ID, Attempt string }

func (k Key) anonymous() bool { return k.ID == "" && k.Attempt == "" }

// keyBytes makes a collision among the keys of one window out of the question.
const keyBytes = 12

// Hash is how the key is stored.
func (k Key) Hash() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", k.Namespace, k.ID, k.Attempt))
	return base64.RawURLEncoding.EncodeToString(sum[:keyBytes])
}

// newToken returns a random value of the same form as a key's hash.
func newToken() string {
	var token [keyBytes]byte
	_, _ = rand.Read(token[:]) // never fails
	return base64.RawURLEncoding.EncodeToString(token[:])
}

// Key returns the request's key.
func (r *Request) Key() Key { return Key{Namespace: r.Namespace, ID: r.ID, Attempt: r.Attempt} }

// maxFaults bounds what is reported of one request.
const maxFaults = 50

// Prepare gives the request a defaulted copy of its spec, and returns an *InvalidError if it has faults.
func (r *Request) Prepare() error {
	r.Spec = *r.Spec.DeepCopy()
	r.Spec.Default()
	faults := slices.Concat(
		r.Spec.Validate(field.NewPath("spec")),
		validateDuration("wait", r.Wait, MaxWait),
		validateDuration("confirm", r.Confirm, MaxConfirm),
		validateDuration("claimDeadline", r.ClaimDeadline, MaxClaimDeadline),
	)
	if r.Namespace != "" { // which matches nothing, as callers expect
		for _, fault := range apivalidation.ValidateNamespaceName(r.Namespace, false) {
			faults = append(faults, field.Invalid(field.NewPath("namespace"), field.OmitValueType{}, fault))
		}
	}
	if len(r.ID) > MaxIDLength {
		faults = append(faults, field.TooLong(field.NewPath("requestId"), r.ID, MaxIDLength))
	}
	if r.Confirm > 0 && r.ClaimDeadline > 0 {
		faults = append(faults, field.Forbidden(field.NewPath("claimDeadline"), "cannot be combined with confirm: a game confirms only once"))
	}
	if len(faults) > 0 {
		return &InvalidError{Faults: faults[:min(len(faults), maxFaults)]}
	}
	return nil
}

func validateDuration(name string, d, limit time.Duration) field.ErrorList {
	if d < 0 || d > limit {
		return field.ErrorList{field.Invalid(field.NewPath(name), d.String(), fmt.Sprintf("must be between 0s and %v", limit))}
	}
	return nil
}

// digest is a short hash of what the request asks for, to notice an id used
// for something else. It leaves out the fields that have no say in the result.
func (r *Request) digest() string {
	hash := sha256.New()
	s := &r.Spec
	parts := allocationv1.GameServerAllocationSpec{
		Selectors: s.Selectors, Scheduling: s.Scheduling, Priorities: s.Priorities,
		Metadata: s.Metadata, Counters: s.Counters, Lists: s.Lists,
	}
	_ = json.NewEncoder(hash).Encode(parts) // plain data into a hash cannot fail
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:6])
}

// Service is what the APIs call: an Allocator, or something in front of one.
type Service interface {
	Allocate(context.Context, Request) (allocationv1.GameServerAllocationStatus, error)
}

// OptionNames are the headers or annotations by which an API carries a request's options.
type OptionNames struct{ ID, Wait, Confirm, ClaimDeadline string }

// Headers returns the names of the options as HTTP or gRPC headers.
func Headers() OptionNames {
	return OptionNames{ID: "idempotency-key", Wait: "regatta-wait", Confirm: "regatta-confirm", ClaimDeadline: "regatta-claim-deadline"}
}

// ReadOptions sets those options for which get returns text. Faults are reported under path.
func (r *Request) ReadOptions(names OptionNames, path *field.Path, get func(name string) string) field.ErrorList {
	r.ID = cmp.Or(get(names.ID), r.ID)
	var faults field.ErrorList
	read := func(name string, d *time.Duration) {
		text := get(name)
		if text == "" {
			return
		}
		var err error
		if *d, err = time.ParseDuration(text); err != nil {
			faults = append(faults, field.Invalid(path.Key(name), field.OmitValueType{}, `must be a duration such as "30s"`))
		}
	}
	read(names.Wait, &r.Wait)
	read(names.Confirm, &r.Confirm)
	read(names.ClaimDeadline, &r.ClaimDeadline)
	return faults
}
