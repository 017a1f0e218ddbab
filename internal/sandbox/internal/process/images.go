package process

import (
	"errors"
	"path"
	"strings"
	"unicode"
)

// Images maps image names to the commands that stand in for them.
type Images map[string][]string

// command prefers the most exact name: the whole reference, then the
// repository, then each of those without its registry and path.
func (images Images) command(reference string) ([]string, bool) {
	undigested, _, _ := strings.Cut(reference, "@")
	registry, tagged := path.Split(undigested)
	name, _, _ := strings.Cut(tagged, ":")
	for _, key := range []string{reference, undigested, registry + name, tagged, name} {
		if command, ok := images[key]; ok {
			return command, true
		}
	}
	return nil, false
}

// SplitCommand splits at spaces outside quotes. It expands nothing.
func SplitCommand(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	inWord := false
	for _, r := range line + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if len(words) == 0 {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}
