package cli

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	yamltree "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// steers reports whether a terminal might act on r instead of drawing it: a
// control, a line's end, or a mark that hides or reorders text. People get a
// replacement character for it, and programs an escape, which loses nothing.
func steers(r rune) bool { return !unicode.IsGraphic(r) }

// Printable keeps text that came from elsewhere from steering the terminal. The result is one line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if steers(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PrintableLines is Printable for text that may keep its lines and its indentation, such as a log.
func PrintableLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	return lines
}

// escape spells out each rune that steers, but for the ends of a document's own
// lines. Every such rune must stand within double quotes.
func escape(document []byte, spell func(rune) string) []byte {
	var escaped bytes.Buffer
	for _, r := range string(document) {
		if r != '\n' && steers(r) {
			escaped.WriteString(spell(r))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}

func spellInJSON(r rune) string {
	if high, low := utf16.EncodeRune(r); high != unicode.ReplacementChar {
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

func spellInYAML(r rune) string {
	if r > 0xffff {
		return fmt.Sprintf(`\U%08X`, r)
	}
	return fmt.Sprintf(`\u%04X`, r)
}

// toYAML converts JSON. The library escapes controls, but leaves marks such as
// those that reorder text as they are, and maybe in no quotes.
func toYAML(document []byte) ([]byte, error) {
	plain, err := yaml.JSONToYAML(escape(document, spellInYAML))
	if err != nil || bytes.Equal(plain, escape(plain, spellInYAML)) {
		return plain, err
	}
	var tree yamltree.Node
	if err := yamltree.Unmarshal(plain, &tree); err != nil {
		return nil, err
	}
	quoteWhatSteers(&tree)
	var quoted bytes.Buffer
	encoder := yamltree.NewEncoder(&quoted)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&tree); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return escape(quoted.Bytes(), spellInYAML), err
}

func quoteWhatSteers(node *yamltree.Node) {
	if strings.ContainsFunc(node.Value, steers) {
		node.Style = yamltree.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteWhatSteers(child)
	}
}
