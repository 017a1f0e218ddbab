package gameserver

import (
	"cmp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// witnesses keeps, for each live server whose Pod has been deleted, the version of the Pod that
// tells why it ended. The cache may have moved on before the controller looks. A follower
// keeps them too, for the Pods that go while no replica leads.
type witnesses struct {
	// server returns the latest version of a server.
	server func(types.NamespacedName) (*agonesv1.GameServer, bool)

	mu       sync.Mutex
	byServer map[types.UID]*corev1.Pod
}

// observePod keeps a Pod's last version, or an earlier one in which it had stopped and was not yet deleted.
func (w *witnesses) observePod(old, latest *corev1.Pod) {
	if old == nil {
		return
	}
	owner := metav1.GetControllerOfNoCopy(old)
	stoppedFirst := old.DeletionTimestamp == nil && (finished(old) || gameStatus(old).State.Terminated != nil)
	if owner == nil || latest != nil && (latest.DeletionTimestamp == nil || !stoppedFirst) {
		return
	}
	w.mu.Lock()
	if known := w.byServer[owner.UID]; known == nil || known.UID != old.UID {
		w.byServer[owner.UID] = old
	}
	w.mu.Unlock()
	// In this order, whichever of this and observeServer comes last removes it.
	if gs, ok := w.server(types.NamespacedName{Namespace: old.Namespace, Name: old.Name}); !ok || gs.UID != owner.UID || !gs.Live() {
		w.forget(owner.UID)
	}
}

func (w *witnesses) observeServer(old, latest *agonesv1.GameServer) {
	if latest == nil || !latest.Live() {
		w.forget(cmp.Or(latest, old).UID)
	}
}

func (w *witnesses) forget(server types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byServer, server)
}

// of returns the witness of a server, or nil. One of a Pod that was replaced before it ran is none.
func (w *witnesses) of(gs *agonesv1.GameServer, present *corev1.Pod, discarded types.UID) *corev1.Pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	pod := w.byServer[gs.UID]
	if pod == nil || pod.UID == discarded || present != nil && present.UID != pod.UID {
		return nil
	}
	return pod
}
