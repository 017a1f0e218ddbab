package sidecars

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/gameserver"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

const maxTokenBytes = 16 << 10

// identify returns the Pod that the credential belongs to, if that is the Pod of the server that hello names.
func (b *Backend) identify(ctx context.Context, hello *sidecarv1.Hello) (identity, error) {
	who, ok := b.Key.verify(hello.GetTicket())
	if !ok {
		var err error
		if who, err = b.review(ctx, hello.GetToken()); err != nil {
			return identity{}, err
		}
	}
	if who.name != (types.NamespacedName{Namespace: hello.GetNamespace(), Name: hello.GetName()}) {
		return identity{}, status.Errorf(codes.PermissionDenied, "the credential is good only for GameServer %s", who.name)
	}
	return who, nil
}

// review asks the API server which Pod a token is bound to.
func (b *Backend) review(ctx context.Context, token string) (identity, error) {
	if token == "" || len(token) > maxTokenBytes {
		return identity{}, status.Error(codes.Unauthenticated, "neither a token nor a ticket of this cluster was given")
	}
	// Anyone can send a token, so these have a queue that holds up no ticket.
	if b.reviews.Acquire(ctx, 1) != nil {
		return identity{}, status.Error(codes.Unavailable, "too many tokens wait to be checked")
	}
	defer b.reviews.Release(1)
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{gameserver.TokenAudience}}}
	if err := b.Client.Create(ctx, review); err != nil {
		return identity{}, status.Errorf(codes.Unavailable, "check the token: %v", err)
	}
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, gameserver.TokenAudience) {
		return identity{}, status.Errorf(codes.Unauthenticated, "the token is not valid for the audience %s", gameserver.TokenAudience)
	}
	who, ok := boundPod(review.Status.User)
	if !ok {
		return identity{}, status.Error(codes.Unauthenticated, "the token is not bound to a Pod")
	}
	return who, nil
}

func boundPod(user authenticationv1.UserInfo) (identity, bool) {
	account, isAccount := strings.CutPrefix(user.Username, "system:serviceaccount:")
	namespace, _, _ := strings.Cut(account, ":")
	names, uids := user.Extra["authentication.kubernetes.io/pod-name"], user.Extra["authentication.kubernetes.io/pod-uid"]
	if !isAccount || len(names) != 1 || len(uids) != 1 {
		return identity{}, false
	}
	return identity{name: types.NamespacedName{Namespace: namespace, Name: names[0]}, pod: types.UID(uids[0])}, true
}

// findPod returns the Pod, asking the API server only if the cache does not have it on its node.
// The result must not be modified.
func (b *Backend) findPod(ctx context.Context, who identity) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if b.Pods.Get(ctx, who.name, pod, client.UnsafeDisableDeepCopy) == nil && pod.UID == who.pod && pod.Spec.NodeName != "" {
		return pod, nil
	}
	pod = &corev1.Pod{}
	if err := b.Client.Get(ctx, who.name, pod); err != nil && !apierrors.IsNotFound(err) {
		return nil, status.Errorf(codes.Unavailable, "read Pod %s: %v", who.name, err)
	}
	if pod.UID != who.pod {
		return nil, errGone("Pod", who.name)
	}
	pod.ManagedFields = nil
	gameserver.TrimPod(pod)
	return pod, nil
}

// findNode returns nil if the cache does not have the Pod's node. The result must not be modified.
func (b *Backend) findNode(ctx context.Context, pod *corev1.Pod) *corev1.Node {
	node := &corev1.Node{}
	if b.Pods.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return node
}

// findServer returns the UID of the server that owns the Pod, having made sure
// that the store holds a version no older than the one the sidecar has seen.
func (b *Backend) findServer(ctx context.Context, pod *corev1.Pod, seenVersion string) (types.UID, error) {
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	gs, ok := b.Store.Get(name)
	if !ok || !metav1.IsControlledBy(pod, gs) || seenVersion != "" && seenVersion != gs.ResourceVersion {
		var err error
		if gs, err = b.Store.Refresh(ctx, name); err != nil {
			return "", storeError(name, err)
		}
	}
	if !metav1.IsControlledBy(pod, gs) {
		return "", status.Errorf(codes.PermissionDenied, "Pod %s does not belong to the GameServer of that name", name)
	}
	return gs.UID, nil
}

func errGone(kind string, name types.NamespacedName) error {
	return status.Errorf(codes.PermissionDenied, "%s %s is gone", kind, name)
}

func storeError(name types.NamespacedName, err error) error {
	if apierrors.IsNotFound(err) {
		return errGone("GameServer", name)
	}
	return status.Errorf(codes.Unavailable, "reach GameServer %s: %v", name, err)
}
