package simulated

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func annotated(script map[string]string) *corev1.Pod {
	annotations := map[string]string{}
	for name, value := range script {
		annotations[annotationPrefix+name] = value
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "game"}}}}
}

func TestAGameFollowsItsScript(t *testing.T) {
	const terminatedAt, killedAt = time.Minute, time.Hour
	for name, tc := range map[string]struct {
		script map[string]string
		run    int
		calls  int
		code   int32
		lasts  time.Duration
	}{
		"by default it calls Ready and stops when told": {run: 1, calls: 1, lasts: terminatedAt},
		"it may never be ready":                         {script: map[string]string{"ready-after": "never"}, run: 1, lasts: terminatedAt},
		"an exit code alone ends it before Ready":       {script: map[string]string{"exit": "3"}, run: 1, code: 3},
		"a later exit comes after Ready":                {script: map[string]string{"exit": "3", "exit-after": "5s"}, run: 1, calls: 1, code: 3, lasts: 5 * time.Second},
		"later runs may be spared":                      {script: map[string]string{"exit": "3", "exit-runs": "1"}, run: 2, calls: 1, lasts: terminatedAt},
		"a slow pull delays everything":                 {script: map[string]string{"exit": "0", "pull": "9s"}, run: 1, lasts: 9 * time.Second},
		"it may stop slowly":                            {script: map[string]string{"stop-after": "5s"}, run: 1, calls: 1, lasts: terminatedAt + 5*time.Second},
		"or only when killed":                           {script: map[string]string{"stop-after": "never"}, run: 1, calls: 1, code: killedCode, lasts: killedAt},
		"a call is made once, after Ready":              {script: map[string]string{"call": "Reserve 10s #1"}, run: 1, calls: 2, lasts: terminatedAt},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, object := time.Now(), annotated(tc.script)
				p := (&Runtime{Log: slog.New(slog.DiscardHandler)}).NewPod(object, "").(*pod)
				game, err := p.Start(t.Context(), &object.Spec.Containers[0], tc.run)
				if err != nil {
					t.Fatal(err)
				}
				defer time.AfterFunc(terminatedAt, game.Terminate).Stop()
				defer time.AfterFunc(killedAt, game.Kill).Stop()
				<-game.Done()
				p.Close()
				if len(p.queue) != tc.calls || game.ExitCode() != tc.code || time.Since(began) != tc.lasts {
					t.Errorf("made %d calls and exited with %d after %s, want %d, %d and %s", len(p.queue), game.ExitCode(), time.Since(began), tc.calls, tc.code, tc.lasts)
				}
			})
		})
	}
}

func TestAMistakenAnnotationIsNamed(t *testing.T) {
	for name, value := range map[string]string{"ready-after": "5", "exit": "256", "call": "Reserve", "offline": "maybe", "redy-after": "5s"} {
		if _, err := parseScript(annotated(map[string]string{name: value}).Annotations); err == nil || !strings.Contains(err.Error(), annotationPrefix+name) {
			t.Errorf("%s: %q gave %v", name, value, err)
		}
	}
}
