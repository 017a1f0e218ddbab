package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Client calls the API groups that nodes use. A whole clientset would link every other
// group into the program, whose size counts toward each agent's memory.
type Client struct {
	coreclient.CoreV1Interface
	coordinationclient.LeasesGetter
	Discovery *discovery.DiscoveryClient
}

// NewClient returns a client that speaks protobuf, as a kubelet does.
func NewClient(config *rest.Config) (*Client, error) {
	binary := rest.CopyConfig(config)
	binary.ContentType = runtime.ContentTypeProtobuf
	var c Client
	var errs [3]error
	c.CoreV1Interface, errs[0] = coreclient.NewForConfig(binary)
	c.LeasesGetter, errs[1] = coordinationclient.NewForConfig(binary)
	c.Discovery, errs[2] = discovery.NewDiscoveryClientForConfig(config)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("make a client for %s: %w", config.Host, err)
	}
	return &c, nil
}

// Field reads one of the downward API's fields.
func Field(pod *corev1.Pod, path string) (string, error) {
	name, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	switch name {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "metadata.labels":
		return entry(pod.Labels, key), nil
	case "metadata.annotations":
		return entry(pod.Annotations, key), nil
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs":
		return pod.Status.HostIP, nil
	case "status.podIP", "status.podIPs":
		return pod.Status.PodIP, nil
	}
	return "", fmt.Errorf("the downward API has no field %q", path)
}

// entry returns the value of a key, or with no key all entries, one to a line.
func entry(entries map[string]string, key string) string {
	if key != "" {
		return entries[key]
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, entries[key]))
	}
	return strings.Join(lines, "\n")
}

// Token requests a token of the Pod's service account that dies with the Pod.
func Token(ctx context.Context, client *Client, pod *corev1.Pod, source *corev1.ServiceAccountTokenProjection) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: source.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if source.Audience != "" {
		request.Spec.Audiences = []string{source.Audience}
	}
	request, err := client.ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("request a token: %w", err)
	}
	return request.Status.Token, nil
}

// SidecarName is the name of the SDK sidecar's container.
const SidecarName = "agones-gameserver-sidecar"

// GameContainer names the container that holds the game.
func GameContainer(pod *corev1.Pod) string {
	if name := pod.Annotations["agones.dev/container"]; name != "" {
		return name
	}
	return pod.Spec.Containers[0].Name
}
