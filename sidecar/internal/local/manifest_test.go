package local

import "testing"

func TestJSONMayEscapeAnyCharacter(t *testing.T) {
	gs, err := parse([]byte(`{"metadata": {"name": "caf\u00e9 \ud83c\udfae \\ud83c\\udfae a\/b"}}`))
	if got, want := gs.GetObjectMeta().GetName(), `café 🎮 \ud83c\udfae a/b`; err != nil || got != want {
		t.Errorf("name = %q, %v; want %q", got, err, want)
	}
}
