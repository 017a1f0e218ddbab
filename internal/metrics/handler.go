package metrics

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// maxScrapes bounds the pages that are being written. Further scrapes wait.
	maxScrapes = 4
	// scrapeTimeout ends the page of a scraper that has stopped reading.
	scrapeTimeout = time.Minute
)

// Handler serves metrics over HTTP.
type Handler struct {
	sources   []Source
	semaphore chan struct{}
}

// NewHandler returns a handler of the sources, which it writes in order.
func NewHandler(sources ...Source) *Handler {
	return &Handler{sources: sources, semaphore: make(chan struct{}, maxScrapes)}
}

// ServeHTTP serves every series.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.serve(w, r, nil) }

// Federate serves the series that any match[] parameter selects, as a Prometheus
// server does. Unlike one it sends no timestamps: with them, a series that is
// withdrawn would stay in the scraper's queries for five minutes.
func (h *Handler) Federate(w http.ResponseWriter, r *http.Request) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		http.Error(w, fmt.Sprintf("read the query: %v", err), http.StatusBadRequest)
		return
	}
	f, err := newFilter(query["match[]"])
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	h.serve(w, r, f)
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, f *filter) {
	select {
	case h.semaphore <- struct{}{}:
		defer func() { <-h.semaphore }()
	case <-r.Context().Done():
		return
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(scrapeTimeout)) // a writer without deadlines cannot stall
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Vary", "Accept-Encoding")
	page := &Page{out: w, filter: f}
	if acceptsGzip(r.Header.Get("Accept-Encoding")) {
		w.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for a bad level
		defer packed.Close()
		page.out = packed
	}
	for _, source := range h.sources {
		source(page)
	}
	page.flush()
}

func acceptsGzip(header string) bool {
	for accepted := range strings.SplitSeq(strings.ReplaceAll(header, " ", ""), ",") {
		if coding, weight, _ := strings.Cut(accepted, ";q="); coding == "gzip" {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}
