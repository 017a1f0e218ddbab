package cli

import (
	"os/exec"
	"testing"
)

func TestQuotedTextReachesAShellUnchanged(t *testing.T) {
	for _, text := range []string{"/plain/path", "", "two words", "it's", "$(echo no) `echo no` $HOME", "a\nb\n", "~", `back\slash`, "*"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '<%s>' "+Quote(text)).Output()
		if err != nil || string(got) != "<"+text+">" {
			t.Errorf("%q arrived as %q (%v)", text, got, err)
		}
	}
}
