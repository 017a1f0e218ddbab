package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/kubelet"
)

// refreshPeriod is well inside the shortest life of a token, which is ten minutes.
const refreshPeriod = 2 * time.Minute

var errUnsupported = errors.New("the sandbox's process nodes do not provide this kind of source")

// files maps relative paths to their contents.
type files map[string][]byte

// refreshVolumes follows the Pod's metadata at once, and the rest now and then.
func (p *pod) refreshVolumes(ctx context.Context) {
	tick := time.NewTicker(refreshPeriod)
	defer tick.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
			err = p.writeVolumes(ctx, false)
		case <-tick.C:
			err = p.writeVolumes(ctx, true)
		}
		if err != nil && ctx.Err() == nil {
			p.Log.Warn("volumes not refreshed", "pod", p.object().Name, "error", err)
		}
	}
}

// writeVolumes writes what comes from the Pod itself, and with all set, also what takes a call to the API.
func (p *pod) writeVolumes(ctx context.Context, all bool) error {
	for _, volume := range p.object().Spec.Volumes {
		if err := p.writeVolume(ctx, volume, all); err != nil {
			return fmt.Errorf("volume %s: %w", volume.Name, err)
		}
	}
	return nil
}

func (p *pod) writeVolume(ctx context.Context, volume corev1.Volume, all bool) error {
	sources, err := projectionsOf(volume)
	if err != nil {
		return err
	}
	dir := filepath.Join(p.volumeDir, volume.Name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, source := range sources {
		if !all && source.DownwardAPI == nil {
			continue
		}
		contents, err := p.project(ctx, source)
		if err != nil {
			return err
		}
		for name, data := range contents {
			if err := replace(filepath.Join(dir, name), data); err != nil {
				return err
			}
		}
	}
	return nil
}

// projectionsOf puts every kind of volume in the terms of a projected one.
func projectionsOf(v corev1.Volume) ([]corev1.VolumeProjection, error) {
	switch {
	case v.EmptyDir != nil:
		return nil, nil
	case v.Projected != nil:
		return v.Projected.Sources, nil
	case v.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.DownwardAPI.Items}}}, nil
	case v.ConfigMap != nil:
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items, Optional: v.ConfigMap.Optional,
		}}}, nil
	case v.Secret != nil:
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: v.Secret.SecretName}, Items: v.Secret.Items,
			Optional: v.Secret.Optional,
		}}}, nil
	}
	return nil, errUnsupported
}

func (p *pod) project(ctx context.Context, source corev1.VolumeProjection) (files, error) {
	switch {
	case source.ServiceAccountToken != nil:
		token, err := kubelet.Token(ctx, p.Client, p.object(), source.ServiceAccountToken)
		return files{source.ServiceAccountToken.Path: []byte(token)}, err
	case source.DownwardAPI != nil:
		return downward(p.object(), source.DownwardAPI.Items)
	case source.ConfigMap != nil:
		data, err := p.configMap(ctx, source.ConfigMap.Name, source.ConfigMap.Optional)
		return data.only(source.ConfigMap.Items), err
	case source.Secret != nil:
		data, err := p.secret(ctx, source.Secret.Name, source.Secret.Optional)
		return data.only(source.Secret.Items), err
	}
	return nil, errUnsupported
}

func downward(pod *corev1.Pod, items []corev1.DownwardAPIVolumeFile) (files, error) {
	contents := files{}
	for _, item := range items {
		if item.FieldRef == nil {
			return nil, errUnsupported
		}
		value, err := kubelet.Field(pod, item.FieldRef.FieldPath)
		if err != nil {
			return nil, err
		}
		contents[item.Path] = []byte(value)
	}
	return contents, nil
}

func (f files) only(items []corev1.KeyToPath) files {
	if len(items) == 0 {
		return f
	}
	chosen := files{}
	for _, item := range items {
		if data, ok := f[item.Key]; ok {
			chosen[item.Path] = data
		}
	}
	return chosen
}

func (p *pod) configMap(ctx context.Context, name string, optional *bool) (files, error) {
	object, err := p.Client.ConfigMaps(p.object().Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	data := files{}
	maps.Copy(data, object.BinaryData)
	for key, value := range object.Data {
		data[key] = []byte(value)
	}
	return data, nil
}

func (p *pod) secret(ctx context.Context, name string, optional *bool) (files, error) {
	object, err := p.Client.Secrets(p.object().Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	return object.Data, nil
}

func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil
	}
	return err
}

// replace never lets a reader see half a file.
func replace(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+"~", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+"~", path)
}
