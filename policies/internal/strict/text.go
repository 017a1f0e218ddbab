package strict

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const bom = "\ufeff"

// Normalize returns a file's text as UTF-8 with LF line ends and no byte order mark.
func Normalize(raw string) (string, *Problem) {
	text := raw
	if order, ok := utf16Order(raw); ok {
		var err error
		text, err = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().String(raw)
		if err != nil || strings.ContainsRune(text, utf8.RuneError) {
			return "", &Problem{Message: "the file starts like UTF-16 but is not; save it as UTF-8"}
		}
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	// Files joined with cat carry a mark at the start of each.
	text = strings.ReplaceAll(strings.TrimLeft(text, bom), "\n"+bom, "\n")

	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return "", &Problem{Line: number, Message: "this line is not UTF-8; save the file as UTF-8"}
		}
		if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' }) {
			return "", &Problem{Line: number, Message: "this line holds a control character; policies are plain text in UTF-8 or UTF-16"}
		}
	}
	return text, nil
}

// utf16Order recognises UTF-16 by its mark or, as YAML does, by the zero byte
// in a first character that is ASCII.
func utf16Order(raw string) (unicode.Endianness, bool) {
	switch {
	case len(raw) < 2:
		return unicode.BigEndian, false
	case raw[:2] == "\xff\xfe", raw[0] != 0 && raw[1] == 0:
		return unicode.LittleEndian, true
	default:
		return unicode.BigEndian, raw[:2] == "\xfe\xff" || raw[0] == 0 && raw[1] != 0
	}
}
