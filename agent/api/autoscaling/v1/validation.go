package v1

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxChainEntries bounds the work, and the webhook calls, of one run.
const maxChainEntries = 100

// Validate lists what is wrong with a defaulted autoscaler.
func (a *FleetAutoscaler) Validate() field.ErrorList {
	spec := field.NewPath("spec")
	errs := a.validateAnnotations()
	errs = append(errs, a.Spec.Policy.validate(spec.Child("policy"))...)
	if sync := a.Spec.Sync; sync != nil {
		if sync.Type != SyncFixedInterval {
			errs = append(errs, field.NotSupported(spec.Child("sync", "type"), sync.Type, []SyncType{SyncFixedInterval}))
		}
		if seconds := sync.FixedInterval.Seconds; seconds <= 0 {
			errs = append(errs, field.Invalid(spec.Child("sync", "fixedInterval", "seconds"), seconds, "must be at least 1"))
		}
	}
	return errs
}

func (a *FleetAutoscaler) validateAnnotations() field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("metadata", "annotations")
	if text, ok := a.Annotations[ScaleDownDelayAnnotation]; ok {
		if delay, err := time.ParseDuration(text); err != nil || delay < 0 {
			errs = append(errs, field.Invalid(path.Key(ScaleDownDelayAnnotation), text, "must be a duration of 0s or more, such as 90s"))
		}
	}
	if text, ok := a.Annotations[CountStoppingAnnotation]; ok && text != "true" && text != "false" {
		errs = append(errs, field.NotSupported(path.Key(CountStoppingAnnotation), text, []string{"true", "false"}))
	}
	if a.CountsStopping() && !a.Spec.Policy.hasBuffer() {
		errs = append(errs, field.Forbidden(path.Key(CountStoppingAnnotation), "only a Buffer policy has a maxReplicas to count toward"))
	}
	return errs
}

func (p *Policy) hasBuffer() bool {
	isBuffer := func(e ChainEntry) bool {
		return e.Type == PolicyBuffer || (e.Type == PolicySchedule && e.Schedule != nil && e.Schedule.Policy.Type == PolicyBuffer)
	}
	if p.Type == PolicyChain {
		return slices.ContainsFunc(p.Chain, isBuffer)
	}
	return isBuffer(ChainEntry{Rule: p.Rule, Schedule: p.Schedule})
}

func (p *Policy) validate(path *field.Path) field.ErrorList {
	switch p.Type {
	case PolicyChain:
		return validateChain(p.Chain, path.Child("chain"))
	case PolicySchedule:
		return p.Schedule.validate(path.Child("schedule"))
	default:
		return p.Rule.validate(path, PolicySchedule, PolicyChain)
	}
}

func validateChain(chain []ChainEntry, path *field.Path) field.ErrorList {
	if len(chain) == 0 {
		return field.ErrorList{field.Required(path, "a chain needs at least one entry")}
	}
	if len(chain) > maxChainEntries {
		return field.ErrorList{field.TooMany(path, len(chain), maxChainEntries)}
	}
	var errs field.ErrorList
	seen := map[string]bool{}
	for i, entry := range chain {
		if entry.ID != "" && seen[entry.ID] {
			errs = append(errs, field.Duplicate(path.Index(i).Child("id"), entry.ID))
		}
		seen[entry.ID] = true
		if entry.Type == PolicySchedule {
			errs = append(errs, entry.Schedule.validate(path.Index(i).Child("schedule"))...)
		} else {
			errs = append(errs, entry.validate(path.Index(i), PolicySchedule)...)
		}
	}
	return errs
}

// validate checks a rule that stands where the types in others are allowed too.
func (r *Rule) validate(path *field.Path, others ...PolicyType) field.ErrorList {
	switch r.Type {
	case PolicyBuffer:
		return r.Buffer.validate(path.Child("buffer"))
	case PolicyWebhook:
		return r.Webhook.validate(path.Child("webhook"))
	case PolicyCounter:
		return r.Counter.validate(path.Child("counter"))
	case PolicyList:
		return r.List.validate(path.Child("list"))
	case PolicyWasm:
		return field.ErrorList{field.Forbidden(path.Child("type"), "Regatta does not offer the Wasm policy; serve the same logic from a Webhook policy")}
	default:
		supported := append([]PolicyType{PolicyBuffer, PolicyWebhook, PolicyCounter, PolicyList}, others...)
		return field.ErrorList{field.NotSupported(path.Child("type"), r.Type, supported)}
	}
}

func missingSettings(path *field.Path) field.ErrorList {
	return field.ErrorList{field.Required(path, "the policy's type needs these settings")}
}

func (b *BufferPolicy) validate(path *field.Path) field.ErrorList {
	if b == nil {
		return missingSettings(path)
	}
	return bounds{
		buffer: b.BufferSize,
		min:    int64(b.MinReplicas), minName: "minReplicas",
		max: int64(b.MaxReplicas), maxName: "maxReplicas",
	}.validate(path)
}

func (c *CapacityPolicy) validate(path *field.Path) field.ErrorList {
	if c == nil {
		return missingSettings(path)
	}
	errs := bounds{
		buffer: c.BufferSize, least: 1,
		min: c.MinCapacity, minName: "minCapacity",
		max: c.MaxCapacity, maxName: "maxCapacity",
	}.validate(path)
	if c.Key == "" {
		errs = append(errs, field.Required(path.Child("key"), "name a counter or list of the Fleet's template"))
	}
	return errs
}

// bounds is what the Buffer, Counter and List policies have in common.
type bounds struct {
	buffer           intstr.IntOrString
	min, max         int64
	minName, maxName string
	least            int64 // the smallest buffer and maximum allowed
}

func (b bounds) validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	require := func(ok bool, name string, value int64, rule string) {
		if !ok {
			errs = append(errs, field.Invalid(path.Child(name), value, rule))
		}
	}
	atLeast := fmt.Sprintf("must be at least %d", b.least)
	require(b.max >= b.least, b.maxName, b.max, atLeast)
	require(b.min >= 0, b.minName, b.min, "must be at least 0")
	require(b.min <= b.max, b.minName, b.min, "must not exceed "+b.maxName)

	// A maximum of 0 parks the Fleet, whatever its buffer.
	parked := b.max == 0
	if b.buffer.Type == intstr.Int {
		size := int64(b.buffer.IntVal)
		require(size >= b.least, "bufferSize", size, atLeast)
		require(parked || size <= b.max, "bufferSize", size, "must not exceed "+b.maxName)
		require(b.min <= 0 || b.min >= size, b.minName, b.min, "must be 0, or at least bufferSize")
		return errs
	}
	require(parked || b.min != 0, b.minName, b.min, "must be at least 1 when bufferSize is a percentage")
	digits, isPercentage := strings.CutSuffix(b.buffer.StrVal, "%")
	if percent, err := strconv.Atoi(digits); !isPercentage || err != nil || percent < 1 || percent > 99 {
		errs = append(errs, field.Invalid(path.Child("bufferSize"), b.buffer.StrVal, "must be an integer, or a percentage between 1% and 99%"))
	}
	return errs
}

func (w *WebhookPolicy) validate(path *field.Path) field.ErrorList {
	if w == nil {
		return missingSettings(path)
	}
	var errs field.ErrorList
	switch {
	case w.URL == nil && w.Service == nil:
		errs = append(errs, field.Required(path.Child("url"), "give either url or service"))
	case w.URL != nil && w.Service != nil:
		errs = append(errs, field.Forbidden(path.Child("url"), "give either url or service, not both"))
	case w.Service != nil:
		errs = w.Service.validate(path.Child("service"))
	default:
		if u, err := url.Parse(*w.URL); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
			errs = append(errs, field.Invalid(path.Child("url"), *w.URL, "must be an http or https URL with a host"))
		}
	}
	if len(w.CABundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(w.CABundle) {
		errs = append(errs, field.Invalid(path.Child("caBundle"), field.OmitValueType{}, "must hold a PEM certificate"))
	}
	return errs
}

func (s *ServiceReference) validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, problem := range validation.IsDNS1123Label(s.Name) {
		errs = append(errs, field.Invalid(path.Child("name"), s.Name, problem))
	}
	if s.Namespace != "" {
		for _, problem := range validation.IsDNS1123Label(s.Namespace) {
			errs = append(errs, field.Invalid(path.Child("namespace"), s.Namespace, problem))
		}
	}
	if s.Port != nil {
		for _, problem := range validation.IsValidPortNum(int(*s.Port)) {
			errs = append(errs, field.Invalid(path.Child("port"), *s.Port, problem))
		}
	}
	return errs
}
