// Package events records Kubernetes events without letting them crowd out the
// writes that matter: Normal events are shed above a rate, and Warnings go first.
package events

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// burstSeconds is how many seconds' worth of Normal events may come at once.
	burstSeconds = 10
	// warningBacklog holds a Warning for every server of a very large cluster.
	warningBacklog = 32768
	normalBacklog  = 1024
	writeTimeout   = 10 * time.Second
)

// Sink writes the events of all recorders, one at a time.
type Sink struct {
	client     client.Writer
	scheme     *runtime.Scheme
	log        *slog.Logger
	normalRate *rate.Limiter
	storms     *storms
	normals    chan *corev1.Event
	warnings   chan *corev1.Event
}

// NewSink returns a sink that keeps up to perSecond Normal events a second.
func NewSink(c client.Writer, scheme *runtime.Scheme, perSecond int, log *slog.Logger) *Sink {
	return &Sink{
		client:     c,
		scheme:     scheme,
		log:        log,
		normalRate: rate.NewLimiter(rate.Limit(perSecond), perSecond*burstSeconds),
		storms:     newStorms(perSecond),
		normals:    make(chan *corev1.Event, normalBacklog),
		warnings:   make(chan *corev1.Event, warningBacklog),
	}
}

// Recorder returns a recorder whose events name component as their source.
func (s *Sink) Recorder(component string) Recorder {
	return Recorder{sink: s, component: component}
}

// Start writes events until ctx ends.
func (s *Sink) Start(ctx context.Context) error {
	// The correlator turns repeats of an event into a count on the first.
	correlator := record.NewEventCorrelator(clock.RealClock{})
	for {
		var event *corev1.Event
		select {
		case event = <-s.warnings:
		default:
			select {
			case event = <-s.warnings:
			case event = <-s.normals:
			case <-ctx.Done():
				return nil
			}
		}
		// A namespace that is being deleted takes no events, and needs none.
		err := s.write(ctx, correlator, event)
		if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			s.logLost(event, err.Error())
		}
	}
}

// NeedLeaderElection is false: a follower records what its sidecars do.
func (*Sink) NeedLeaderElection() bool { return false }

func (s *Sink) write(ctx context.Context, correlator *record.EventCorrelator, event *corev1.Event) error {
	merged, err := correlator.EventCorrelate(event)
	if err != nil {
		return fmt.Errorf("merge with earlier events: %w", err)
	}
	if merged.Skip {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	event = merged.Event
	if event.Count > 1 {
		err = s.client.Patch(ctx, event, client.RawPatch(types.StrategicMergePatchType, merged.Patch))
	}
	if event.Count == 1 || apierrors.IsNotFound(err) {
		event.ResourceVersion = ""
		err = s.client.Create(ctx, event)
	}
	if err != nil {
		return err
	}
	correlator.UpdateState(event)
	return nil
}

// logLost keeps a Warning that could not be stored from vanishing.
func (s *Sink) logLost(event *corev1.Event, cause string) {
	if event.Type == corev1.EventTypeWarning {
		s.log.Warn("could not record an event", "kind", event.InvolvedObject.Kind, "namespace", event.Namespace,
			"name", event.InvolvedObject.Name, "reason", event.Reason, "message", event.Message, "error", cause)
	}
}

// Recorder records events for one component. Its methods never block.
type Recorder struct {
	sink      *Sink
	component string
}

// Normal records that something went as intended, unless the agent is busy.
func (r Recorder) Normal(about runtime.Object, reason, message string) {
	if r.sink.storms.calm(topic{r.component, reason}, time.Now()) && r.sink.normalRate.Allow() {
		r.enqueue(r.sink.normals, about, &corev1.Event{Type: corev1.EventTypeNormal, Reason: reason, Message: message})
	}
}

// Warning records that something went wrong.
func (r Recorder) Warning(about runtime.Object, reason, message string) {
	r.enqueue(r.sink.warnings, about, &corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: message})
}

func (r Recorder) enqueue(queue chan<- *corev1.Event, about runtime.Object, event *corev1.Event) {
	subject, err := reference.GetReference(r.sink.scheme, about)
	if err != nil {
		r.sink.logLost(event, err.Error())
		return
	}
	now := metav1.Now()
	event.ObjectMeta = metav1.ObjectMeta{Namespace: subject.Namespace, Name: util.GenerateEventName(subject.Name, now.UnixNano())}
	event.InvolvedObject = *subject
	event.Source.Component, event.ReportingController = r.component, r.component
	event.FirstTimestamp, event.LastTimestamp, event.Count = now, now, 1
	select {
	case queue <- event:
	default:
		r.sink.logLost(event, "the backlog is full")
	}
}

// stormSeconds is how many seconds' worth of one topic's events make a storm.
const stormSeconds = 2

// A topic is one kind of event. The code names them all, which bounds their number.
type topic struct{ component, reason string }

// storms silences a topic for as long as it comes faster than the rate. A sample
// of a thousand like events tells nothing, takes writes just when they are
// scarcest, and would use up the rate that the rarer topics need.
type storms struct {
	perSecond float64

	mu     sync.Mutex
	levels map[topic]level
}

// A level rises by one with every event, shed or not, and drains at the rate.
type level struct {
	height float64
	at     time.Time
}

func newStorms(perSecond int) *storms {
	return &storms{perSecond: float64(perSecond), levels: map[topic]level{}}
}

// calm counts an event, and reports whether it may be kept.
func (s *storms) calm(t topic, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	brim, before := s.perSecond*stormSeconds, s.levels[t]
	height := max(before.height-now.Sub(before.at).Seconds()*s.perSecond, 0) + 1
	// With a cap, the silence ends soon after the storm, however long that was.
	s.levels[t] = level{height: min(height, 2*brim), at: now}
	return height <= brim
}
