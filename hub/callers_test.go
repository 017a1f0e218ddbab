package hub_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// methods asks the hub itself, so that a new method cannot go untested.
func (h *testHub) methods() []protoreflect.MethodDescriptor {
	stream := must(grpc_reflection_v1.NewServerReflectionClient(h.admin).ServerReflectionInfo(h.t.Context()))
	_ = stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}})
	var methods []protoreflect.MethodDescriptor
	for _, service := range must(stream.Recv()).GetListServicesResponse().GetService() {
		all := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))).(protoreflect.ServiceDescriptor).Methods()
		for i := range all.Len() {
			methods = append(methods, all.Get(i))
		}
	}
	return methods
}

// admitted calls a method with nothing but the namespace, and reports whether
// the caller got past the checks on who it is.
func admitted(t *testing.T, conn *grpc.ClientConn, method protoreflect.MethodDescriptor) bool {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request := dynamicpb.NewMessage(method.Input())
	if field := method.Input().Fields().ByName("namespace"); field != nil {
		request.Set(field, protoreflect.ValueOfString(namespace))
	}
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/"+string(method.Parent().FullName())+"/"+string(method.Name())))
	_ = stream.SendMsg(request) // RecvMsg has the cause
	code := status.Code(stream.RecvMsg(dynamicpb.NewMessage(method.Output())))
	return code != codes.Unauthenticated && code != codes.PermissionDenied
}

func TestEveryMethodAdmitsOnlyItsRoles(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	const readers, everyone = "view allocate apply admin", "none forged agent view allocate apply admin"
	want := map[string]string{
		"Health": everyone, "ServerReflection": readers, "Views": readers, "Overview": readers, "Tallies": "peer", "Tokens": "admin",
		"AllocationService": "allocate admin", "Allocator.Allocate": "allocate admin", "Allocator.Explain": readers,
		"Peer": "peer", "Uplink": "agent", "Uplink.Enrol": everyone,
		"PolicyService": "apply admin", "PolicyService.ControlClusters": "admin",
		"PolicyService.Plan": readers, "PolicyService.ListGlobalFleets": readers, "PolicyService.ListRoutes": readers,
	}
	callers := map[string]*grpc.ClientConn{
		"none":     h.dial(""),
		"forged":   h.dial(h.newToken("forged", "admin") + "x"),
		"agent":    h.dial("", must(h.enrol(h.joinToken("eu"), newKey()))),
		"view":     h.dial(h.newToken("view", "view", namespace)),
		"allocate": h.dial(h.newToken("allocate", "allocate", namespace)),
		"apply":    h.dial(h.newToken("apply", "apply", namespace)),
		"admin":    h.dial(h.newToken("operator", "admin")),
	}
	for _, method := range h.methods() {
		service := string(method.Parent().Name())
		roles, ok := want[service+"."+string(method.Name())]
		if !ok {
			roles = want[service]
		}
		for caller, conn := range callers {
			if got := admitted(t, conn, method); got != slices.Contains(strings.Fields(roles), caller) {
				t.Errorf("%s admits %s: %t; it should admit only %q", method.FullName(), caller, got, roles)
			}
		}
	}
}

func TestACallerActsOnlyInItsNamespaces(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.join("eu", fleets{"arena": 3})
	stranger := h.dial(h.newToken("stranger", "allocate", "other"))
	_, err := hubv1.NewAllocatorClient(stranger).Allocate(t.Context(), arena())
	wantCode(t, err, codes.PermissionDenied)
	_, err = hubv1.NewAllocatorClient(stranger).Explain(t.Context(), arena())
	wantCode(t, err, codes.PermissionDenied)

	views := hubv1.NewViewsClient(stranger)
	_, err = views.ListFleets(t.Context(), &hubv1.ListFleetsRequest{Namespace: namespace})
	wantCode(t, err, codes.PermissionDenied)
	if listed := must(views.ListFleets(t.Context(), &hubv1.ListFleetsRequest{})).GetFleets(); len(listed) > 0 {
		t.Errorf("it sees the fleets %v", listed)
	}
	if eu := must(views.ListClusters(t.Context(), &hubv1.ListClustersRequest{})).GetClusters()[0]; eu.GetCounts().GetReady() != 0 {
		t.Errorf("it sees the counts %v", eu.GetCounts())
	}
}

func TestATokenLastsUntilItIsRevokedOrExpires(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	secret := h.newToken("reader", "view", "*")
	h = h.restart()
	tokens := hubv1.NewTokensClient(h.admin)
	watch := must(hubv1.NewViewsClient(h.dial(secret)).WatchClusters(t.Context(), &hubv1.ListClustersRequest{}))
	must(watch.Recv())

	must(tokens.RevokeToken(t.Context(), &hubv1.RevokeTokenRequest{Name: "reader"}))
	h.join("eu", fleets{})
	_, err := watch.Recv()
	wantCode(t, err, codes.Unauthenticated)

	brief := must(tokens.CreateToken(t.Context(), &hubv1.CreateTokenRequest{Name: "brief", Role: "admin", Ttl: durationpb.New(1)}))
	_, err = hubv1.NewViewsClient(h.dial(brief.GetSecret())).ListClusters(t.Context(), &hubv1.ListClustersRequest{})
	wantCode(t, err, codes.Unauthenticated)

	for want, request := range map[string]*hubv1.CreateTokenRequest{
		"exists":            {Name: "brief", Role: "admin"},
		"belongs to":        {Name: "admin", Role: "admin"},
		"lower-case":        {Name: "a.b", Role: "admin"},
		"is not one of":     {Name: "a", Role: "agent", Namespaces: []string{"*"}},
		"needs namespaces":  {Name: "a", Role: "view"},
		"cannot be limited": {Name: "a", Role: "admin", Namespaces: []string{namespace}},
	} {
		if _, err := tokens.CreateToken(t.Context(), request); !strings.Contains(status.Convert(err).Message(), want) {
			t.Errorf("CreateToken(%v) gave %v, want %q", request, err, want)
		}
	}
}
