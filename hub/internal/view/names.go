package view

// PlainName reports whether name is a DNS label, and so is good as a namespace, as
// a label's value and as an object's name. Nearly all names are, and Kubernetes's
// own checks, which say what is wrong with the rest, each run a regular expression.
func PlainName(name string) bool {
	for i := range len(name) {
		c := name[i]
		if alphanumeric := (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); !alphanumeric && (c != '-' || i == 0 || i == len(name)-1) {
			return false
		}
	}
	return name != "" && len(name) <= 63
}
