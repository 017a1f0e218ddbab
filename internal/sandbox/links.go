package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// links returns an address for each component, which leads to it with the cuts and delays of both ends.
func (s *supervisor) links(from *link.End, components []*component) (addresses []string) {
	for _, to := range components {
		addresses = append(addresses, s.openRelay(to.name, anyPort, func(net.Conn) link.Path {
			return link.Path{Targets: []string{to.addresses[apiAddress]}, From: from, To: to.end}
		}))
	}
	return addresses
}

const anyPort = "127.0.0.1:0"

// openRelay listens at an address, returns it, and sends its connections where route says.
// If it cannot listen it ends the sandbox, which assemble then reports.
func (s *supervisor) openRelay(to, address string, route func(net.Conn) link.Path) string {
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", address)
	if err != nil {
		s.end(fmt.Errorf("open a link to %s: %w", to, err))
		return ""
	}
	s.background.Go(func() { link.Switch(s.ctx, listener, route) })
	return listener.Addr().String()
}

// routeAmong leads to one of a set of peers. It has to ask the kernel which of
// them is calling, since a peer has one address for all the others.
func routeAmong(peers []*component, to *component, purpose string) func(net.Conn) link.Path {
	return func(caller net.Conn) link.Path {
		socket := proc.FarEnd(caller)
		from := endOf(peers, func(c *component) bool { return socket.OpenIn(c.describe().PID) })
		return link.Path{Targets: []string{to.addresses[purpose]}, From: from, To: to.end}
	}
}

// endOf returns the end of the first component that matches, or else one that has no faults.
func endOf(components []*component, matches func(*component) bool) *link.End {
	if i := slices.IndexFunc(components, matches); i >= 0 {
		return components[i].end
	}
	return new(link.End)
}

const (
	maxDelay = time.Minute
	// retransmissionFloor is the least that Linux waits, beyond the round trip, before it sends a segment again.
	retransmissionFloor = 200 * time.Millisecond
)

// Delay is how slow a component's links are, in the terms of "regatta sandbox delay".
// A LateBy of 0 stands for what a retransmission costs.
type Delay link.Delay

func (d Delay) makesLate() bool { return d.LateOneIn > 0 || d.LateNextIn || d.LateNextOut }

func (d Delay) lateBy() time.Duration { return cmp.Or(d.LateBy, 2*d.EachWay+retransmissionFloor) }

func (d Delay) validate() error {
	switch {
	case d.EachWay < 0 || d.EachWay > maxDelay:
		return fmt.Errorf("the delay is %s: give 0 to %s", d.EachWay, maxDelay)
	case d.LateBy < 0 || d.LateBy > maxDelay:
		return fmt.Errorf("--late-by is %s: give 0 to %s", d.LateBy, maxDelay)
	case d.LateOneIn < 0:
		return fmt.Errorf("--late-one-in is %d: give 1 or more", d.LateOneIn)
	case d.LateBy > 0 && !d.makesLate():
		return errors.New("--late-by has no segment to make late: add --late-one-in or --late-next")
	}
	return nil
}

func (d Delay) String() string {
	text := d.EachWay.String() + " each way"
	if d.LateOneIn > 0 {
		text += fmt.Sprintf(", 1 segment in %d late", d.LateOneIn)
	}
	if d.LateNextIn {
		text += ", the next segment in late"
	}
	if d.LateNextOut {
		text += ", the next segment out late"
	}
	if d.makesLate() {
		text += " by " + d.lateBy().String()
	}
	return text
}

// delayJSON has durations as text, such as "150ms".
type delayJSON struct {
	EachWay     metav1.Duration `json:"eachWay"`
	LateOneIn   int             `json:"lateOneIn,omitempty"`
	LateNextIn  bool            `json:"lateNextIn,omitempty"`
	LateNextOut bool            `json:"lateNextOut,omitempty"`
	LateBy      metav1.Duration `json:"lateBy,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (d Delay) MarshalJSON() ([]byte, error) {
	return json.Marshal(delayJSON{
		EachWay: metav1.Duration{Duration: d.EachWay}, LateBy: metav1.Duration{Duration: d.LateBy},
		LateOneIn: d.LateOneIn, LateNextIn: d.LateNextIn, LateNextOut: d.LateNextOut,
	})
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Delay) UnmarshalJSON(data []byte) error {
	var j delayJSON
	err := json.Unmarshal(data, &j)
	*d = Delay{
		EachWay: j.EachWay.Duration, LateBy: j.LateBy.Duration, LateOneIn: j.LateOneIn, LateNextIn: j.LateNextIn,
		LateNextOut: j.LateNextOut,
	}
	return err
}

func (s *supervisor) setDelay(name string, delay Delay) error {
	s.log.Info("delay", "delay", delay.String(), "component", name)
	unlinked := func(c *component) bool { return c.end == nil }
	named, linked := s.named(name), slices.DeleteFunc(slices.Clone(s.components), unlinked)
	switch {
	case len(linked) == 0:
		return fmt.Errorf("cannot delay %q: only links to a hub can be slowed, and this sandbox has no hub", name)
	case len(named) == 0 || slices.ContainsFunc(named, unlinked):
		return fmt.Errorf("cannot delay %q: name one of %s", name, listNames(linked))
	}
	delay.LateBy = delay.lateBy()
	for _, c := range named {
		c.end.SetDelay(link.Delay(delay))
	}
	return nil
}
