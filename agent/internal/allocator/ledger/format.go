package ledger

import (
	"strconv"
	"strings"
	"time"
)

// The stored form is words separated by spaces:
//
//	1 <write> <flags> <role>.<key>.<digest>.<Unix milliseconds> …
//
// The flags are "-", then "h" if held and "s" if shared. The text is part of
// every later write of the server, which is why it is not JSON.
const version = "1"

func (l *Ledger) format() string {
	text := []byte(version + " " + l.Write + " -")
	if l.Held {
		text = append(text, 'h')
	}
	if l.Shared {
		text = append(text, 's')
	}
	for _, e := range l.Entries {
		text = append(text, " "+string(e.Role)+"."+e.Key+"."+e.Digest+"."...)
		text = strconv.AppendInt(text, e.At.UnixMilli(), 10)
	}
	return string(text)
}

// parse reads text that it does not understand as an empty ledger. That errs
// on the safe side: with no opener, nothing is ever taken back.
func parse(text string) Ledger {
	words := strings.Fields(text)
	if len(words) < 3 || words[0] != version {
		return Ledger{}
	}
	l := Ledger{Write: words[1], Held: strings.Contains(words[2], "h"), Shared: strings.Contains(words[2], "s")}
	for _, word := range words[3:] {
		parts := strings.Split(word, ".")
		if len(parts) != 4 {
			return Ledger{}
		}
		millis, err := strconv.ParseInt(parts[3], 10, 64)
		if err != nil {
			return Ledger{}
		}
		l.Entries = append(l.Entries, Entry{Role: Role(parts[0]), Key: parts[1], Digest: parts[2], At: time.UnixMilli(millis)})
	}
	return l
}
