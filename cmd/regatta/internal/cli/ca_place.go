package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/regatta-dev/regatta/hub"
)

const caCertFile, caKeyFile = "ca.crt", "ca.key"

// caPlace is where the CA's files are kept: a folder or a Secret.
type caPlace struct {
	dir, secret string
	rules       *clientcmd.ClientConfigLoadingRules
	overrides   clientcmd.ConfigOverrides
}

func addCAPlaceFlags(cmd *cobra.Command) *caPlace {
	p := &caPlace{rules: clientcmd.NewDefaultClientConfigLoadingRules(), overrides: clientcmd.ConfigOverrides{Timeout: callTimeout.String()}}
	cmd.Flags().StringVar(&p.dir, "data-dir", "", "the hub's data `folder`")
	cmd.Flags().StringVar(&p.secret, "secret", "", "the Secret that holds the hub's keys, as `NAMESPACE/NAME`")
	cmd.Flags().StringVar(&p.rules.ExplicitPath, "kubeconfig", "", "for --secret: kubeconfig `file` (default: as kubectl)")
	cmd.Flags().StringVar(&p.overrides.CurrentContext, "context", "", "for --secret: context of the kubeconfig")
	return p
}

// open returns the files, and how to replace them.
func (p *caPlace) open(ctx context.Context) (ca hub.CA, save func(hub.CA) error, err error) {
	switch {
	case (p.dir == "") == (p.secret == ""):
		return ca, nil, errors.New("give either --data-dir or --secret")
	case p.secret != "":
		return p.openSecret(ctx)
	}
	certFile, keyFile := filepath.Join(p.dir, caCertFile), filepath.Join(p.dir, caKeyFile)
	if ca.Certificates, err = os.ReadFile(certFile); err == nil {
		ca.Keys, err = os.ReadFile(keyFile)
	}
	return ca, func(next hub.CA) error {
		if err := replaceFile(certFile, next.Certificates); err != nil {
			return err
		}
		return replaceFile(keyFile, next.Keys)
	}, err
}

func (p *caPlace) openSecret(ctx context.Context) (hub.CA, func(hub.CA) error, error) {
	namespace, name, err := splitSecret(p.secret)
	if err != nil {
		return hub.CA{}, nil, err
	}
	kube, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(p.rules, &p.overrides).ClientConfig()
	if err != nil {
		return hub.CA{}, nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	client, err := corev1client.NewForConfig(kube)
	if err != nil {
		return hub.CA{}, nil, fmt.Errorf("connect to Kubernetes: %w", err)
	}
	secret, err := client.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return hub.CA{}, nil, fmt.Errorf("read the Secret %s: %w", p.secret, err)
	}
	return hub.CA{Certificates: secret.Data[caCertFile], Keys: secret.Data[caKeyFile]}, func(next hub.CA) error {
		secret.Data[caCertFile], secret.Data[caKeyFile] = next.Certificates, next.Keys
		_, err := client.Secrets(namespace).Update(ctx, secret, metav1.UpdateOptions{})
		return err
	}, nil
}
