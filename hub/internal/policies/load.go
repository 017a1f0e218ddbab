package policies

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/regatta-dev/regatta/hub/internal/policies/internal/strict"
)

// Limits on one call of Load. They let an apply fit in one etcd transaction.
const (
	maxBytes         = 1 << 20 // as written, and again with aliases expanded
	maxDocumentBytes = 64 << 10
	maxDocuments     = 1000
	maxProblems      = 20 // reported
)

// File is YAML or JSON with any number of documents, in UTF-8, or in UTF-16 with a byte order mark.
type File struct {
	// Name is used in error messages only.
	Name string
	Text string
}

// policy is what the three kinds have in common.
type policy interface {
	setDefaults(*strict.Document)
	check(*checker)
}

// Load reads and checks files. If anything is wrong it returns no policies, and
// an error with one line for each problem: "file:line: field: what is wrong".
func Load(files ...File) (Set, error) {
	written := 0
	for _, file := range files {
		written += len(file.Text)
		if written > maxBytes {
			return Set{}, tooLarge(file.Name)
		}
	}
	l := loader{defined: map[string]string{}}
	for _, file := range files {
		if !l.loadFile(file) {
			break
		}
	}
	if extra := len(l.errs) - maxProblems; extra > 0 {
		l.errs = append(l.errs[:maxProblems], fmt.Errorf("and %d more", extra))
	}
	if len(l.errs) > 0 {
		return Set{}, errors.Join(l.errs...)
	}
	return l.set, nil
}

func tooLarge(name string) error {
	return strict.Problem{Message: "the policies exceed 1 MiB in all; apply them in parts"}.In(name)
}

type loader struct {
	set       Set
	defined   map[string]string // where each policy was first seen
	documents int
	expanded  int
	errs      []error
}

// loadFile reports whether the limits leave room to go on.
func (l *loader) loadFile(file File) bool {
	for doc, problem := range strict.Documents(file.Text, maxDocumentBytes) {
		if l.documents++; l.documents > maxDocuments {
			problem := strict.Problem{Message: fmt.Sprintf("more than %d documents in all; apply them in parts", maxDocuments)}
			l.errs = append(l.errs, problem.In(file.Name))
			return false
		}
		if problem != nil {
			l.errs = append(l.errs, problem.In(file.Name))
			break
		}
		l.expanded += doc.Size()
		if l.expanded > maxBytes {
			l.errs = append(l.errs, tooLarge(file.Name))
			return false
		}
		problems := l.loadDocument(file.Name, doc)
		slices.SortStableFunc(problems, func(a, b strict.Problem) int { return cmp.Compare(a.Line, b.Line) })
		for _, problem := range problems {
			l.errs = append(l.errs, problem.In(file.Name))
		}
	}
	return true
}

func (l *loader) loadDocument(file string, doc *strict.Document) []strict.Problem {
	c := &checker{doc: doc}
	kind, id := c.kind(), ""
	switch kind {
	case KindCluster:
		cluster := decode[Cluster](c)
		l.set.Clusters, id = append(l.set.Clusters, cluster), cluster.Metadata.Name
	case KindGlobalFleet:
		fleet := decode[GlobalFleet](c)
		l.set.GlobalFleets, id = append(l.set.GlobalFleets, fleet), fleet.Metadata.Namespace+"/"+fleet.Metadata.Name
	case KindAllocationRoute:
		route := decode[AllocationRoute](c)
		l.set.Routes, id = append(l.set.Routes, route), route.Metadata.Namespace+"/"+route.Metadata.Name
	}
	if len(c.problems) == 0 {
		first, seen := l.defined[kind+" "+id]
		if c.require(!seen, field.NewPath("metadata", "name"), "%s %s is already defined at %s", kind, id, first) {
			l.defined[kind+" "+id] = fmt.Sprintf("%s:%d", file, doc.Line("metadata.name"))
		}
	}
	return c.problems
}

// kind returns the document's kind, or "" once it has said why there is none.
func (c *checker) kind() string {
	version, kind := c.doc.Text("apiVersion"), c.doc.Text("kind")
	versionPath, kindPath := field.NewPath("apiVersion"), field.NewPath("kind")
	switch {
	case version == "":
		c.fail(versionPath, "is required: a policy starts with apiVersion: "+APIVersion)
	case kind == "":
		c.fail(kindPath, "is required: Cluster, GlobalFleet or AllocationRoute")
	case kind == "Fleet" || kind == "FleetAutoscaler":
		c.fail(kindPath, "a "+kind+" belongs to one cluster: apply it with kubectl, or write a GlobalFleet")
	case version != APIVersion:
		c.fail(versionPath, fmt.Sprintf("must be %s, not %q", APIVersion, version))
	default:
		oneOf(c, kindPath, kind, []string{KindCluster, KindGlobalFleet, KindAllocationRoute})
	}
	if len(c.problems) > 0 {
		return ""
	}
	return kind
}

// decode reads a document as a T. Meaning is checked only once the form is
// right, so that one mistake gives one message.
func decode[T any, P interface {
	*T
	policy
}](c *checker) *T {
	p := P(new(T))
	c.problems = c.doc.Decode(p)
	if len(c.problems) == 0 {
		p.setDefaults(c.doc)
		p.check(c)
	}
	return p
}
