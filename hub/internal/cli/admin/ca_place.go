package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/internal/textfile"
)

// caFiles is the contents of ca.crt and ca.key.
type caFiles struct{ certificates, keys []byte }

func (c caFiles) parse() (*pki.Authority, error) {
	authority, err := pki.Parse(c.certificates, c.keys)
	if err != nil {
		return nil, fmt.Errorf("read %s and %s: %w", pki.CertFile, pki.KeyFile, err)
	}
	return authority, nil
}

// caPlace is where the CA's files are kept: a folder or a Secret.
type caPlace struct {
	dir, secret string
	rules       *clientcmd.ClientConfigLoadingRules
	overrides   clientcmd.ConfigOverrides
}

func addCAPlaceFlags(cmd *cobra.Command) *caPlace {
	p := &caPlace{
		rules:     clientcmd.NewDefaultClientConfigLoadingRules(),
		overrides: clientcmd.ConfigOverrides{Timeout: hubclient.CallTimeout.String()},
	}
	cmd.Flags().StringVar(&p.dir, "data-dir", "", "the hub's data `folder`")
	cmd.Flags().StringVar(&p.secret, "secret", "", "the Secret that holds the hub's keys, as `NAMESPACE/NAME`")
	cmd.Flags().StringVar(&p.rules.ExplicitPath, "kubeconfig", "", "for --secret: kubeconfig `file` (default: as kubectl)")
	cmd.Flags().StringVar(&p.overrides.CurrentContext, "context", "", "for --secret: context of the kubeconfig")
	return p
}

// open returns the files, and how to replace them.
func (p *caPlace) open(ctx context.Context) (ca caFiles, save func(caFiles) error, err error) {
	switch {
	case (p.dir == "") == (p.secret == ""):
		return ca, nil, errors.New("give either --data-dir or --secret")
	case p.secret != "":
		return p.openSecret(ctx)
	}
	certFile, keyFile := filepath.Join(p.dir, pki.CertFile), filepath.Join(p.dir, pki.KeyFile)
	if ca.certificates, err = os.ReadFile(certFile); err == nil {
		ca.keys, err = os.ReadFile(keyFile)
	}
	return ca, func(next caFiles) error {
		if err := textfile.Replace(certFile, next.certificates); err != nil {
			return err
		}
		return textfile.Replace(keyFile, next.keys)
	}, err
}

func (p *caPlace) openSecret(ctx context.Context) (caFiles, func(caFiles) error, error) {
	namespace, name, err := SplitSecret(p.secret)
	if err != nil {
		return caFiles{}, nil, err
	}
	kube, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(p.rules, &p.overrides).ClientConfig()
	if err != nil {
		return caFiles{}, nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	client, err := corev1client.NewForConfig(kube)
	if err != nil {
		return caFiles{}, nil, fmt.Errorf("connect to Kubernetes: %w", err)
	}
	secret, err := client.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return caFiles{}, nil, fmt.Errorf("read the Secret %s: %w", p.secret, err)
	}
	return caFiles{certificates: secret.Data[pki.CertFile], keys: secret.Data[pki.KeyFile]}, func(next caFiles) error {
		secret.Data[pki.CertFile], secret.Data[pki.KeyFile] = next.certificates, next.keys
		_, err := client.Secrets(namespace).Update(ctx, secret, metav1.UpdateOptions{})
		return err
	}, nil
}

// SplitSecret reads the value of --secret.
func SplitSecret(flag string) (namespace, name string, err error) {
	if namespace, name, _ = strings.Cut(flag, "/"); namespace == "" || name == "" {
		return "", "", fmt.Errorf("--secret is %q, and must be NAMESPACE/NAME", flag)
	}
	return namespace, name, nil
}
