package process

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestImagesMatchTheMostExactName(t *testing.T) {
	images := Images{"game": {"any"}, "game:2": {"tagged"}, "registry.example:5000/team/game": {"repository"}}
	for reference, want := range map[string][]string{
		"game":                              {"any"},
		"game:1":                            {"any"},
		"game:2@sha256:abc":                 {"tagged"},
		"registry.example/game:2":           {"tagged"},
		"registry.example:5000/game":        {"any"},
		"registry.example:5000/team/game:2": {"repository"},
		"other-game":                        nil,
	} {
		if got, _ := images.command(reference); !slices.Equal(got, want) {
			t.Errorf("%s runs %q, want %q", reference, got, want)
		}
	}
}

func TestCommandsSplitAtUnquotedSpaces(t *testing.T) {
	for line, want := range map[string][]string{
		"  node   game.js ":         {"node", "game.js"},
		`sh -c 'echo "a b" $X'`:     {"sh", "-c", `echo "a b" $X`},
		`"my game" --name="a b" ''`: {"my game", "--name=a b", ""},
	} {
		if got, err := SplitCommand(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("SplitCommand(%q) = %q, %v, want %q", line, got, err, want)
		}
	}
}

func TestVariablesExpandAsInKubernetes(t *testing.T) {
	variables := map[string]string{"A": "1", "B": "$(A)"}
	for text, want := range map[string]string{
		"x$(A)y$(A)": "x1y1",
		"$(B)":       "$(A)",
		"$$(A)":      "$(A)",
		"$$$(A)":     "$1",
		"$(C) $A $(": "$(C) $A $(",
	} {
		if got := expand(text, variables); got != want {
			t.Errorf("expand(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestOnlyPathsUnderAMountAreMoved(t *testing.T) {
	p := &pod{volumeDir: "/pod"}
	spec := &corev1.Container{VolumeMounts: []corev1.VolumeMount{
		{Name: "maps", MountPath: "/data/maps/"}, {Name: "data", MountPath: "/data"}, {Name: "config", MountPath: "/game.ini", SubPath: "ini"},
	}}
	for text, want := range map[string]string{
		"/data":            "/pod/data",
		"/data/maps/a=b":   "/pod/maps/a=b",
		"--save=/data/one": "--save=/pod/data/one",
		"/game.ini":        "/pod/config/ini",
		"/database":        "/database",
		"/srv/data":        "/srv/data",
	} {
		if got := p.relocate(spec, text); got != want {
			t.Errorf("relocate(%q) = %q, want %q", text, got, want)
		}
	}
}
