package kubelet

import (
	"errors"
	"fmt"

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
