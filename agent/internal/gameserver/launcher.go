package gameserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/ports"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// Launcher creates servers for the agent's own controllers.
type Launcher struct {
	Store *servers.Store
	Ports *ports.Pool
	// Version is the agent's.
	Version string
}

// Launch creates a server in one write: with its defaults, which admission does
// not apply for the agent, with its ports, and past the states that wait for them.
func (l *Launcher) Launch(ctx context.Context, server *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	gs := server.DeepCopy()
	gs.Default()
	metav1.SetMetaDataAnnotation(&gs.ObjectMeta, agonesv1.AnnotationSDKVersion, l.Version)
	// A server whose ports cannot be drawn is created without, and then fails with the reason.
	if draw, err := l.Ports.Assign(gs.Spec.Ports); err == nil {
		defer draw.Release()
		gs.Spec.Ports, gs.Status.State = draw.Ports, agonesv1.StateStarting
	}
	return l.Store.Create(ctx, gs)
}
