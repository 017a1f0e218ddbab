package servers

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// view merges three sources that arrive in any order: watch events, full lists,
// and single objects from replies. It does no I/O and no locking.
type view struct {
	byKey   map[types.NamespacedName]*agonesv1.GameServer
	byOwner map[types.UID]map[types.NamespacedName]*agonesv1.GameServer
	// complete is a resource version up to which every change is reflected.
	// It keeps a late reply from bringing back a server that has since gone.
	complete    string
	subscribers []func(old, latest *agonesv1.GameServer)
}

func newView() view {
	return view{
		byKey:   map[types.NamespacedName]*agonesv1.GameServer{},
		byOwner: map[types.UID]map[types.NamespacedName]*agonesv1.GameServer{},
	}
}

// newer reports whether resource version a is later than b.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil { // "" and "0" mean "before everything", and sort so as text
		return a > b
	}
	return order > 0
}

// saw takes in one version of one server, unless a later one is already known.
func (v *view) saw(gs *agonesv1.GameServer) {
	if newer(gs.ResourceVersion, v.complete) {
		v.putIfNewer(gs)
	}
}

// changed takes in a watch event for an added or modified server.
func (v *view) changed(gs *agonesv1.GameServer) {
	v.saw(gs)
	v.advance(gs.ResourceVersion)
}

// deleted takes in a watch event for a removed server.
func (v *view) deleted(gs *agonesv1.GameServer) {
	if known, ok := v.byKey[Key(gs)]; ok && !newer(known.ResourceVersion, gs.ResourceVersion) {
		v.remove(known)
	}
	v.advance(gs.ResourceVersion)
}

// listed takes in all servers as they were at one version.
func (v *view) listed(all []*agonesv1.GameServer, version string) {
	if !newer(version, v.complete) {
		return
	}
	present := make(map[types.NamespacedName]bool, len(all))
	for _, gs := range all {
		present[Key(gs)] = true
		v.putIfNewer(gs)
	}
	for key, known := range v.byKey {
		if !present[key] && !newer(known.ResourceVersion, version) {
			v.remove(known)
		}
	}
	v.complete = version
}

// reset forgets everything.
func (v *view) reset() {
	for _, known := range v.byKey {
		v.remove(known)
	}
	v.complete = ""
}

func (v *view) advance(version string) {
	if newer(version, v.complete) {
		v.complete = version
	}
}

func (v *view) putIfNewer(gs *agonesv1.GameServer) {
	key := Key(gs)
	old := v.byKey[key]
	switch {
	case old == nil:
	case !newer(gs.ResourceVersion, old.ResourceVersion):
		return
	case old.UID != gs.UID:
		v.remove(old)
		old = nil
	default:
		v.disown(old)
	}
	v.byKey[key] = gs
	if owner := metav1.GetControllerOfNoCopy(gs); owner != nil {
		if v.byOwner[owner.UID] == nil {
			v.byOwner[owner.UID] = map[types.NamespacedName]*agonesv1.GameServer{}
		}
		v.byOwner[owner.UID][key] = gs
	}
	v.notify(old, gs)
}

func (v *view) remove(gs *agonesv1.GameServer) {
	delete(v.byKey, Key(gs))
	v.disown(gs)
	v.notify(gs, nil)
}

func (v *view) disown(gs *agonesv1.GameServer) {
	if owner := metav1.GetControllerOfNoCopy(gs); owner != nil {
		delete(v.byOwner[owner.UID], Key(gs))
		if len(v.byOwner[owner.UID]) == 0 {
			delete(v.byOwner, owner.UID)
		}
	}
}

func (v *view) notify(old, latest *agonesv1.GameServer) {
	for _, notify := range v.subscribers {
		notify(old, latest)
	}
}
