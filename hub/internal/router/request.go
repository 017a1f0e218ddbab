package router

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/api/allocation/convert"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// The limits of one request, beyond those of an allocation in a cluster.
const (
	maxIDLength      = 256
	maxPlayers       = 1000
	maxRegions       = 100 // for each player
	maxLatency       = time.Minute
	maxWait          = 10 * time.Minute
	maxConfirmWithin = 10 * time.Minute
	maxClaimDeadline = 24 * time.Hour
	maxWaited        = 24 * time.Hour
)

// Request is an allocation, whichever API it came by. The hub's own API
// documents the fields.
type Request struct {
	// Caller is whose share of the queues it takes.
	Caller        string
	Namespace, ID string
	Route, Fleet  string
	Spec          allocationv1.GameServerAllocationSpec
	Players       []Player
	Wait, Waited  time.Duration
	ConfirmWithin time.Duration
	ClaimDeadline time.Duration
}

// Player is one of a match's players.
type Player struct {
	ID        string
	Latencies map[string]time.Duration
}

// normalise fills in the defaults, and returns a gRPC status if the request is not valid.
func (r *Request) normalise() error {
	r.Spec.MultiClusterSetting = allocationv1.MultiClusterSetting{}
	given := r.givesSpec()
	r.Spec.Default()
	errs := slices.Concat(r.validateNames(), r.validateTimes(), r.validatePlayers())
	if given {
		errs = append(errs, r.Spec.Validate(nil)...)
	}
	if len(errs) > 0 {
		return status.Errorf(codes.InvalidArgument, "%.2000s", errs[:min(len(errs), 5)].ToAggregate().Error())
	}
	r.Spec.Preferred, r.Spec.Required = nil, allocationv1.GameServerSelector{}
	return nil
}

// givesSpec is false if the spec is all defaults, which need no validation.
func (r *Request) givesSpec() bool {
	spec := r.Spec
	if spec.Scheduling == agonesv1.Packed {
		spec.Scheduling = ""
	}
	return !reflect.ValueOf(&spec).Elem().IsZero()
}

func (r *Request) validateNames() field.ErrorList {
	var errs field.ErrorList
	check := func(name, value string, problems func(string) []string) {
		if value == "" || view.PlainName(value) {
			return
		}
		if found := problems(value); len(found) > 0 {
			errs = append(errs, field.Invalid(field.NewPath(name), value, found[0]))
		}
	}
	check("namespace", r.Namespace, validation.IsDNS1123Label)
	check("route", r.Route, validation.IsDNS1123Subdomain)
	check("fleet", r.Fleet, validation.IsValidLabelValue)
	if r.Namespace == "" {
		errs = append(errs, field.Required(field.NewPath("namespace"), "there is no default"))
	}
	if r.Route != "" && r.Fleet != "" {
		errs = append(errs, field.Forbidden(field.NewPath("fleet"), "give a route or a fleet, not both"))
	}
	if len(r.ID) > maxIDLength {
		errs = append(errs, field.TooLong(field.NewPath("requestId"), "", maxIDLength))
	}
	return errs
}

func (r *Request) validateTimes() field.ErrorList {
	errs := slices.Concat(
		within("wait", r.Wait, maxWait),
		within("waited", r.Waited, maxWaited),
		within("confirmWithin", r.ConfirmWithin, maxConfirmWithin),
		within("claimDeadline", r.ClaimDeadline, maxClaimDeadline),
	)
	if r.ConfirmWithin > 0 && r.ClaimDeadline > 0 {
		errs = append(errs, field.Forbidden(field.NewPath("claimDeadline"), "give confirmWithin or claimDeadline, not both"))
	}
	return errs
}

func (r *Request) validatePlayers() field.ErrorList {
	if len(r.Players) > maxPlayers {
		return field.ErrorList{field.TooMany(field.NewPath("players"), len(r.Players), maxPlayers)}
	}
	for i, player := range r.Players {
		at := func() *field.Path { return field.NewPath("players").Index(i).Child("latencies") }
		if len(player.Latencies) > maxRegions {
			return field.ErrorList{field.TooMany(at(), len(player.Latencies), maxRegions)}
		}
		for region, latency := range player.Latencies {
			if latency < 0 || latency > maxLatency {
				return within(at().Key(region).String(), latency, maxLatency)
			}
		}
	}
	return nil
}

func within(name string, d, limit time.Duration) field.ErrorList {
	if d < 0 || d > limit {
		return field.ErrorList{field.Invalid(field.NewPath(name), d.String(), "must be between 0s and "+limit.String())}
	}
	return nil
}

// hash leaves out what a retry may fairly change: the waits and the latencies.
// Stored records hold it, so what goes into it is part of the stored format.
func (r *Request) hash() string {
	identity := struct {
		Route, Fleet                 string
		Spec                         allocationv1.GameServerAllocationSpec
		Players                      []string
		ConfirmWithin, ClaimDeadline time.Duration
	}{Route: r.Route, Fleet: r.Fleet, Spec: r.Spec, ConfirmWithin: r.ConfirmWithin, ClaimDeadline: r.ClaimDeadline}
	for _, player := range r.Players {
		identity.Players = append(identity.Players, player.ID)
	}
	slices.Sort(identity.Players)
	sum := sha256.Sum256([]byte(store.Encode(identity)))
	return hex.EncodeToString(sum[:16])
}

// namedFleets returns the fleets that the request is held to without a route,
// or nil if any fleet might do.
func (r *Request) namedFleets() []string {
	if r.Fleet != "" {
		return []string{r.Fleet}
	}
	var names []string
	for _, selector := range r.Spec.Selectors {
		name := selector.MatchLabels[agonesv1.LabelFleet]
		if name == "" {
			return nil
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// messageFor returns what to ask of a cluster: held to one fleet, or as it is if fleet is empty.
func (r *Request) messageFor(fleet string) *allocationpb.AllocationRequest {
	message := convert.ToRequest(r.Namespace, &r.Spec)
	if fleet == "" {
		return message
	}
	message.GameServerSelectors = slices.DeleteFunc(message.GameServerSelectors, func(selector *allocationpb.GameServerSelector) bool {
		own, named := selector.GetMatchLabels()[agonesv1.LabelFleet]
		return named && own != fleet
	})
	for _, selector := range message.GetGameServerSelectors() {
		labels := map[string]string{agonesv1.LabelFleet: fleet}
		maps.Copy(labels, selector.GetMatchLabels())
		selector.MatchLabels = labels
	}
	return message
}
