package sidecars

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestATicketNamesOnePodAndCannotBeEdited(t *testing.T) {
	key := Key{secret: []byte("the key of this cluster")}
	who := identity{name: types.NamespacedName{Namespace: "games", Name: "arena-1"}, pod: "uid-1"}
	ticket := key.issue(who)
	if got, ok := key.verify(ticket); !ok || got != who {
		t.Fatalf("verify = %+v, %t; want %+v", got, ok, who)
	}
	for name, forged := range map[string]string{
		"another server":    strings.Replace(ticket, "arena-1", "arena-2", 1),
		"another namespace": strings.Replace(ticket, "games", "other", 1),
		"another Pod":       strings.Replace(ticket, "uid-1", "uid-2", 1),
		"another cluster":   Key{secret: []byte("another key")}.issue(who),
		"no signature":      ticket[:strings.LastIndex(ticket, "/")+1],
		"nothing":           "",
	} {
		if _, ok := key.verify(forged); ok {
			t.Errorf("a ticket with %s was accepted", name)
		}
	}
}
