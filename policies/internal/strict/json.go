package strict

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
)

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func looksLikeJSON(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// fromJSON respells the JSON that is not also YAML, keeping every line where it
// was: values one after another, tabs, and escapes such as \/ and surrogate
// pairs. Any other text is returned as it is.
func fromJSON(text string) string {
	if !looksLikeJSON(text) {
		return text
	}
	var values []string
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		start := decoder.InputOffset()
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return text
		}
		values = append(values, text[start:decoder.InputOffset()])
	}
	joined := strings.Join(values, ",")
	if len(values) > 1 {
		joined = "[" + joined + "]"
	}
	return jsonString.ReplaceAllStringFunc(strings.ReplaceAll(joined, "\t", " "), func(literal string) string {
		var s string
		if json.Unmarshal([]byte(literal), &s) != nil {
			return literal
		}
		return strconv.QuoteToASCII(s) // Go's escapes are all YAML's too
	})
}
