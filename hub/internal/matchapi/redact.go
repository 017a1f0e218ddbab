package matchapi

import (
	"net/netip"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// fieldsByRole says which role it takes to see each field, by message. Nobody sees a field
// that is not here, such as one from a newer agent. Timestamps and durations go whole.
var fieldsByRole = map[auth.Role]map[string]string{
	auth.View: {
		"Match": "id request_id namespace fleet build image cluster game_server_name node_name labels counters lists joins " +
			"truncated state origin server_created_at started_at ended_at end private_hidden",
		"Match.Join":               "request_id at",
		"Match.List":               "capacity size",
		"AllocateResponse.Counter": "count capacity",
		"End":                      "cause message exit_code log_tail_hidden",
		"Failure":                  "id stage namespace fleet build image cluster game_server_name node_name failed_at end",
	},
	auth.Allocate: {
		"Match":                 "address ports annotations players",
		"Match.Join":            "player_ids",
		"Match.List":            "values",
		"AllocateResponse.Port": "name port",
		"Player":                "id latencies",
	},
	auth.Operate: {"End": "log_tail"},
}

const hubPackage = "regatta.hub.v1"

var roleOfField = func() map[protoreflect.FullName]auth.Role {
	roles := map[protoreflect.FullName]auth.Role{}
	for role, messages := range fieldsByRole {
		for message, fields := range messages {
			for field := range strings.FieldsSeq(fields) {
				roles[protoreflect.FullName(hubPackage+"."+message+"."+field)] = role
			}
		}
	}
	return roles
}()

// record is a match or a failure.
type record interface {
	proto.Message
	GetNamespace() string
	GetNodeName() string
	GetEnd() *hubv1.End
}

// redact returns a copy of a record with only what the caller may see. Every record leaves the hub through it.
func redact[R record](caller auth.Caller, r R) R {
	has := func(role auth.Role) bool { return caller.Can(role, r.GetNamespace()) }
	copied := visible(r.ProtoReflect(), has)
	shown, hideNode := copied.Interface().(R), !has(auth.Allocate) && isAddress(r)
	if hideNode {
		copied.Clear(copied.Descriptor().Fields().ByName("node_name"))
	}
	if m, ok := copied.Interface().(*hubv1.Match); ok {
		m.PrivateHidden = !has(auth.Allocate)
	}
	if end := shown.GetEnd(); end != nil {
		end.LogTailHidden = end.GetLogTail() != r.GetEnd().GetLogTail()
		if hideNode {
			end.Message = strings.ReplaceAll(end.GetMessage(), r.GetNodeName(), "(hidden)")
		}
	}
	return shown
}

func redactAll[R record](caller auth.Caller, records []R) []R {
	shown := make([]R, len(records))
	for i, r := range records {
		shown[i] = redact(caller, r)
	}
	return shown
}

// isAddress reports whether a record's node is named by its address, as a development server's is.
func isAddress(r record) bool {
	if m, ok := r.(*hubv1.Match); ok && m.GetAddress() != "" && m.GetAddress() == m.GetNodeName() {
		return true
	}
	_, err := netip.ParseAddr(r.GetNodeName())
	return err == nil
}

// visible copies the fields for which the caller has the role.
func visible(from protoreflect.Message, has func(auth.Role) bool) protoreflect.Message {
	to := from.New()
	copyOf := func(value protoreflect.Value) protoreflect.Value {
		if inner, ok := value.Interface().(protoreflect.Message); ok {
			return protoreflect.ValueOfMessage(visible(inner, has))
		}
		return value
	}
	whole := from.Descriptor().ParentFile().Package() != hubPackage
	for field, value := range from.Range {
		switch {
		case !whole && !has(roleOfField[field.FullName()]):
		case field.IsMap():
			entries := to.Mutable(field).Map()
			for key, entry := range value.Map().Range {
				entries.Set(key, copyOf(entry))
			}
		case field.IsList():
			items := to.Mutable(field).List()
			for i := range value.List().Len() {
				items.Append(copyOf(value.List().Get(i)))
			}
		default:
			to.Set(field, copyOf(value))
		}
	}
	return to
}
