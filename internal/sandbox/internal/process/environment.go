package process

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/kubelet"
)

// variables is the container's environment, with its ports and paths moved.
func (p *pod) variables(ctx context.Context, spec *corev1.Container) (map[string]string, error) {
	variables := map[string]string{"HOSTNAME": p.object().Name, "BIND_ADDRESS": loopback}
	for _, source := range spec.EnvFrom {
		data, err := p.readAll(ctx, source)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			variables[source.Prefix+key] = string(value)
		}
	}
	for _, variable := range spec.Env {
		value, ok, err := p.resolve(ctx, spec, variable, variables)
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
		}
		if ok {
			variables[variable.Name] = p.relocate(spec, value)
		}
	}
	p.localise(spec, variables)
	return variables, nil
}

// localise points the variables that name ports and the agent at where those are here.
func (p *pod) localise(spec *corev1.Container, variables map[string]string) {
	actual := func(port int32) string { return strconv.Itoa(int(p.network.actual(port))) }
	for _, name := range []string{"AGONES_SDK_GRPC_PORT", "AGONES_SDK_HTTP_PORT"} {
		if port, err := strconv.ParseUint(variables[name], 10, 16); err == nil {
			variables[name] = actual(int32(port))
		}
	}
	if spec.Name == kubelet.SidecarName {
		variables["REGATTA_AGENT_ADDRESSES"], variables["HEALTH_ADDRESS"] = p.Agent, loopback
		return
	}
	variables["PORT"] = actual(unnamedPort)
	for _, port := range slices.Backward(spec.Ports) {
		variables["PORT"] = actual(port.ContainerPort)
		variables[fmt.Sprint("PORT_", port.ContainerPort)] = actual(port.ContainerPort)
	}
}

// localArguments expands the variables in a container's arguments, and moves their ports and paths.
func (p *pod) localArguments(spec *corev1.Container, given []string, variables map[string]string) []string {
	arguments := slices.Clone(given)
	for i, argument := range arguments {
		arguments[i] = p.relocate(spec, expand(argument, variables))
		if flag, port, ok := portFlag(argument); ok && spec.Name == kubelet.SidecarName {
			arguments[i] = fmt.Sprintf("%s=%d", flag, p.network.actual(port))
		}
	}
	return arguments
}

func (p *pod) resolve(ctx context.Context, spec *corev1.Container, variable corev1.EnvVar, earlier map[string]string) (value string, ok bool, err error) {
	var data files
	var key string
	var optional *bool
	switch from := variable.ValueFrom; {
	case from == nil:
		return expand(variable.Value, earlier), true, nil
	case from.FieldRef != nil:
		value, err = kubelet.Field(p.object(), from.FieldRef.FieldPath)
		return value, true, err
	case from.ResourceFieldRef != nil:
		return resourceField(spec, from.ResourceFieldRef), true, nil
	case from.ConfigMapKeyRef != nil:
		key, optional = from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional
		data, err = p.configMap(ctx, from.ConfigMapKeyRef.Name, optional)
	case from.SecretKeyRef != nil:
		key, optional = from.SecretKeyRef.Key, from.SecretKeyRef.Optional
		data, err = p.secret(ctx, from.SecretKeyRef.Name, optional)
	default:
		return "", false, errUnsupported
	}
	found, ok := data[key]
	if err == nil && !ok && !ptr.Deref(optional, false) {
		err = fmt.Errorf("its source has no key %q", key)
	}
	return string(found), ok, err
}

func (p *pod) readAll(ctx context.Context, source corev1.EnvFromSource) (files, error) {
	if ref := source.SecretRef; ref != nil {
		return p.secret(ctx, ref.Name, ref.Optional)
	}
	return p.configMap(ctx, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
}

// resourceField is a request or limit in units of the divisor, rounded up.
func resourceField(spec *corev1.Container, field *corev1.ResourceFieldSelector) string {
	kind, name, _ := strings.Cut(field.Resource, ".")
	quantity := spec.Resources.Limits[corev1.ResourceName(name)]
	if kind == "requests" {
		quantity = spec.Resources.Requests[corev1.ResourceName(name)]
	}
	divisor := 1000.0
	if !field.Divisor.IsZero() {
		divisor = float64(field.Divisor.MilliValue())
	}
	return strconv.FormatFloat(math.Ceil(float64(quantity.MilliValue())/divisor), 'f', 0, 64)
}

// relocate rewrites a path under one of the container's mounts, alone or after
// an equals sign, to where the volume is on this machine.
func (p *pod) relocate(spec *corev1.Container, text string) string {
	prefix, path := "", text
	if before, after, ok := strings.Cut(text, "="); ok && !strings.HasPrefix(text, "/") {
		prefix, path = before+"=", after
	}
	longest := 0
	for _, mount := range spec.VolumeMounts {
		at := filepath.Clean(mount.MountPath)
		if rest, ok := strings.CutPrefix(path, at); ok && len(at) > longest && (rest == "" || rest[0] == '/') {
			longest, text = len(at), prefix+filepath.Join(p.volumeDir, mount.Name, mount.SubPath)+rest
		}
	}
	return text
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand follows Kubernetes: $(NAME) is a variable, $$ is a dollar sign, and
// a reference to nothing stays as it is.
func expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := variables[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}
