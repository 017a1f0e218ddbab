package hub

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/regatta-dev/regatta/hub/internal/cli/admin"
	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
)

// followKeys is how often --follow reads the Secret.
const followKeys = 5 * time.Second

func newHubKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys --secret NAMESPACE/NAME",
		Short: "Keep the hub's keys in a Kubernetes Secret",
		Long: `Copy the hub's key files from a Secret into the data folder. Those that the
Secret lacks are taken from the folder, or made, and stored in it. The hub's chart runs
this in each Pod before the hub, so the keys outlive Pods, volumes and the release.`,
		Args: cobra.NoArgs,
	}
	secret := cmd.Flags().String("secret", "", "the Secret, as `NAMESPACE/NAME`")
	dir := cmd.Flags().String("data-dir", defaultConfig().DataDir, "the hub's data `folder`")
	follow := cmd.Flags().Bool("follow", false, "go on copying as the Secret changes, so that the hub needs no restart")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		namespace, name, err := admin.SplitSecret(*secret)
		if err != nil {
			return err
		}
		kube, err := rest.InClusterConfig()
		if err != nil {
			return fmt.Errorf("this command works only in a Pod: %w", err)
		}
		kube.Timeout = hubclient.CallTimeout
		client, err := corev1client.NewForConfig(kube)
		if err != nil {
			return fmt.Errorf("connect to Kubernetes: %w", err)
		}
		// Of replicas that start together, one stores its keys and the others then read them.
		lostRace := func(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }
		keep := func() error {
			err := retry.OnError(retry.DefaultRetry, lostRace, func() error { return syncKeys(cmd.Context(), client.Secrets(namespace), name, *dir) })
			if err != nil {
				return fmt.Errorf("keep the hub's keys in the Secret %s: %w", *secret, err)
			}
			return nil
		}
		if !*follow {
			return keep()
		}
		wait.UntilWithContext(cmd.Context(), func(ctx context.Context) {
			if err := keep(); err != nil && ctx.Err() == nil {
				fmt.Fprintln(cmd.ErrOrStderr(), err)
			}
		}, followKeys)
		return nil
	}
	return cmd
}

func syncKeys(ctx context.Context, secrets corev1client.SecretInterface, name, dir string) error {
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
	} else if err != nil {
		return err
	}
	missing, err := unpackKeys(secret.Data, dir)
	if err != nil || len(missing) == 0 {
		return err
	}
	secret.StringData = missing
	if secret.ResourceVersion == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	return err
}

// unpackKeys lays the stored keys over those in dir, and returns the ones not yet stored.
// It works in a scratch folder first, so that keys that do not fit replace nothing.
func unpackKeys(stored map[string][]byte, dir string) (missing map[string]string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(dir, ".keys-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	for _, name := range keyFiles() {
		if content, ok := stored[name]; ok {
			err = os.WriteFile(filepath.Join(scratch, name), content, 0o600)
		} else if err = os.Link(filepath.Join(dir, name), filepath.Join(scratch, name)); os.IsNotExist(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
	}
	if err := prepareKeys(scratch); err != nil {
		return nil, err
	}
	missing = map[string]string{}
	for _, name := range keyFiles() {
		content, err := os.ReadFile(filepath.Join(scratch, name))
		if err != nil {
			return nil, err
		}
		if _, ok := stored[name]; !ok {
			missing[name] = string(content)
		}
		if err := os.Rename(filepath.Join(scratch, name), filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return missing, nil
}
