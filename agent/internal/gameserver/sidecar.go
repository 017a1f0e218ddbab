package gameserver

import (
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	// TokenAudience is the audience of the token with which a sidecar proves its Pod.
	TokenAudience = "regatta.dev/agent"
	// GameHealthPath is where a sidecar answers the kubelet for its game.
	GameHealthPath = "/gshealthz"
	// AgonesHealthPort is where Agones's sidecar answers probes.
	AgonesHealthPort = 8080
)

const (
	// annotationCA carries the agent's CA into the Pod, through the downward API.
	annotationCA = "regatta.dev/agent-ca"

	// annotationMeshBypass lists the outbound ports that Istio leaves alone.
	annotationMeshBypass = "traffic.sidecar.istio.io/excludeOutboundPorts"

	identityVolume = "regatta-identity"
	identityDir    = "/var/run/regatta"
	stateVolume    = "regatta-state"
	stateDir       = "/var/lib/regatta"
	// accountDir is where Kubernetes would mount an API token, unless something else is there.
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

	// imageUser is the user of the sidecar's image.
	imageUser = 65532
)

// Sidecar describes the SDK server that every Pod gets.
type Sidecar struct {
	Image     string
	Resources corev1.ResourceRequirements
	// Version is the agent's.
	Version string
	// AgentAddresses are tried in order. The agent's certificate is for AgentName.
	AgentAddresses []string
	AgentName      string
	// AgentCA returns the PEM certificates that verify the agent.
	AgentCA func() []byte
}

// HasOwnSidecar reports whether a game Pod's sidecar is Regatta's, and not that of Agones.
func HasOwnSidecar(pod *corev1.Pod) bool { return pod.Annotations[annotationCA] != "" }

func (s *Sidecar) addTo(pod *corev1.Pod, gs *agonesv1.GameServer) {
	pod.Annotations[agonesv1.AnnotationSDKVersion] = s.Version
	pod.Annotations[annotationCA] = string(s.AgentCA())
	s.bypassMesh(pod)
	healthPort := intstr.FromInt32(gs.Spec.SDKServer.HealthPort())
	redirectGameProbes(&pod.Spec, healthPort)
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, s.container(gs))
	pod.Spec.Volumes = append(pod.Spec.Volumes, sidecarVolumes()...)

	health := gs.Spec.Health
	for i := range pod.Spec.Containers {
		if game := &pod.Spec.Containers[i]; game.Name == gs.Spec.Container && game.LivenessProbe == nil && !health.Disabled {
			game.LivenessProbe = &corev1.Probe{
				ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: GameHealthPath, Port: healthPort}},
				InitialDelaySeconds: health.InitialDelaySeconds,
				PeriodSeconds:       health.PeriodSeconds,
				FailureThreshold:    health.FailureThreshold,
			}
		}
	}
}

// bypassMesh keeps the stream to the agent out of Istio's proxy, which may start after the sidecar and stop before it.
func (s *Sidecar) bypassMesh(pod *corev1.Pod) {
	ports := strings.FieldsFunc(pod.Annotations[annotationMeshBypass], func(r rune) bool { return r == ',' || r == ' ' })
	for _, address := range s.AgentAddresses {
		if _, port, err := net.SplitHostPort(address); err == nil && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	pod.Annotations[annotationMeshBypass] = strings.Join(ports, ",")
}

// redirectGameProbes points at this sidecar the probes that were written for Agones's. Left alone, they would kill the game.
func redirectGameProbes(spec *corev1.PodSpec, healthPort intstr.IntOrString) {
	for _, container := range containers(spec) {
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
			if probe != nil && probe.HTTPGet != nil && probe.HTTPGet.Path == GameHealthPath && probe.HTTPGet.Port.IntVal == AgonesHealthPort {
				probe.HTTPGet.Port = healthPort
			}
		}
	}
}

func (s *Sidecar) container(gs *agonesv1.GameServer) corev1.Container {
	sdk, health := gs.Spec.SDKServer, "off"
	if h := gs.Spec.Health; !h.Disabled {
		health = fmt.Sprintf("%d,%d,%d", h.InitialDelaySeconds, h.PeriodSeconds, h.FailureThreshold)
	}
	healthPort := fmt.Sprintf("--health-port=%d", sdk.HealthPort())
	// Istio sends every network probe through its proxy, which may be a container that starts only after this one has.
	selfProbe := corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"regatta-sidecar", "--probe", healthPort}}}
	return corev1.Container{
		Name:          agonesv1.SidecarContainer,
		Image:         s.Image,
		RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		Resources:     *s.Resources.DeepCopy(),
		Args: []string{
			fmt.Sprintf("--grpc-port=%d", sdk.GRPCPort),
			fmt.Sprintf("--http-port=%d", sdk.HTTPPort),
			healthPort,
		},
		Env: []corev1.EnvVar{
			{Name: "GAMESERVER_NAME", Value: gs.Name},
			{Name: "POD_NAMESPACE", Value: gs.Namespace},
			{Name: "LOG_LEVEL", Value: sdk.LogLevel},
			{Name: "REGATTA_AGENT_ADDRESSES", Value: strings.Join(s.AgentAddresses, ",")},
			{Name: "REGATTA_AGENT_SERVER_NAME", Value: s.AgentName},
			{Name: "REGATTA_IDENTITY_DIR", Value: identityDir},
			{Name: "REGATTA_STATE_DIR", Value: stateDir},
			{Name: "REGATTA_HEALTH", Value: health},
		},
		VolumeMounts: []corev1.VolumeMount{
			{Name: identityVolume, MountPath: identityDir, ReadOnly: true},
			{Name: identityVolume, MountPath: accountDir, ReadOnly: true},
			{Name: stateVolume, MountPath: stateDir},
		},
		// The kubelet holds the game back until this passes, so the SDK's ports are open when it starts.
		StartupProbe: &corev1.Probe{ProbeHandler: selfProbe, PeriodSeconds: 1, TimeoutSeconds: 10, FailureThreshold: 60},
		// Each probe starts a process, so they are far apart.
		LivenessProbe: &corev1.Probe{ProbeHandler: *selfProbe.DeepCopy(), PeriodSeconds: 60, TimeoutSeconds: 10, FailureThreshold: 2},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			RunAsUser:                sidecarUser(gs.Spec.Template.Spec.SecurityContext),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// sidecarUser names no user, so that a platform such as OpenShift may assign one, unless the sidecar would inherit root.
func sidecarUser(pod *corev1.PodSecurityContext) *int64 {
	if pod != nil && pod.RunAsUser != nil && *pod.RunAsUser == 0 {
		return new(int64(imageUser))
	}
	return nil
}

func sidecarVolumes() []corev1.Volume {
	identity := &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", Audience: TokenAudience}},
		{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{{
			Path:     "ca.crt",
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotationCA + "']"},
		}}}},
	}}
	return []corev1.Volume{
		{Name: identityVolume, VolumeSource: corev1.VolumeSource{Projected: identity}},
		{Name: stateVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}
}
