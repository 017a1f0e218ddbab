package ports

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Range is a span of host ports, both ends included.
type Range struct{ Min, Max int32 }

func (r Range) size() int { return int(r.Max-r.Min) + 1 }

func (r Range) String() string { return fmt.Sprintf("%d-%d", r.Min, r.Max) }

// Ranges are the ranges of a cluster, by name. No two overlap.
type Ranges map[string]Range

// ParseRanges returns the default range together with those written as NAME=MIN-MAX.
func ParseRanges(standard Range, named []string) (Ranges, error) {
	ranges := Ranges{}
	if err := ranges.add(agonesv1.DefaultPortRange, standard); err != nil {
		return nil, err
	}
	for _, text := range named {
		name, span, _ := strings.Cut(text, "=")
		low, high, _ := strings.Cut(span, "-")
		first, errFirst := strconv.ParseInt(low, 10, 32)
		last, errLast := strconv.ParseInt(high, 10, 32)
		if name == "" || errFirst != nil || errLast != nil {
			return nil, fmt.Errorf("port range %q is not of the form NAME=MIN-MAX", text)
		}
		if err := ranges.add(name, Range{Min: int32(first), Max: int32(last)}); err != nil {
			return nil, err
		}
	}
	return ranges, nil
}

func (rs Ranges) add(name string, r Range) error {
	if r.Min < 1 || r.Max > math.MaxUint16 || r.Min > r.Max {
		return fmt.Errorf("port range %s (%s) must run upwards within 1-65535", name, r)
	}
	if _, taken := rs[name]; taken {
		return fmt.Errorf("port range %s is given twice", name)
	}
	for _, otherName := range slices.Sorted(maps.Keys(rs)) {
		if other := rs[otherName]; r.Min <= other.Max && other.Min <= r.Max {
			return fmt.Errorf("port range %s (%s) overlaps %s (%s)", name, r, otherName, other)
		}
	}
	rs[name] = r
	return nil
}

// Validate lists the ports that these ranges could never serve. The ports have their defaults.
func (rs Ranges) Validate(ports []agonesv1.GameServerPort, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	drawn := map[string]int{}
	for i, port := range ports {
		if !port.Drawn() {
			continue
		}
		at := path.Index(i).Child("range")
		drawn[port.Range]++
		switch r, ok := rs[port.Range]; {
		case !ok:
			errs = append(errs, field.NotSupported(at, port.Range, slices.Sorted(maps.Keys(rs))))
		case drawn[port.Range] > r.size():
			errs = append(errs, field.Invalid(at, port.Range, fmt.Sprintf("has too few ports (%s) for this server", r)))
		}
	}
	return errs
}
