package bounds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"google.golang.org/grpc/codes"
)

// Read returns a request's body, or a *TooLargeError as soon as it shows to be one.
func (l Limits) Read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > int64(l.Bytes) {
		return nil, &TooLargeError{Limit: l.Bytes}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(l.Bytes)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &TooLargeError{Limit: l.Bytes}
	} else if err != nil {
		return nil, fmt.Errorf("the request's body did not arrive whole: %w", err)
	}
	return body, nil
}

// Admit reports whether a request's body is JSON within the limits, and leaves it to be read
// again. Otherwise it has answered, in the shape of the REST gateway's errors.
func (l Limits) Admit(w http.ResponseWriter, r *http.Request) bool {
	body, err := l.Read(w, r)
	if err == nil {
		err = l.CheckJSON(body)
	}
	if err == nil {
		r.Body = io.NopCloser(bytes.NewReader(body))
		return true
	}
	status := http.StatusBadRequest
	if _, tooLarge := errors.AsType[*TooLargeError](err); tooLarge {
		status = http.StatusRequestEntityTooLarge
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		status = http.StatusRequestTimeout
	}
	message, _ := json.Marshal(err.Error()) // a string cannot fail
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"code":%d,"message":%s,"details":[]}`, codes.InvalidArgument, message)
	return false
}

// Guard passes on the requests that Admit does.
func (l Limits) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.Admit(w, r) {
			next.ServeHTTP(w, r)
		}
	})
}

// CheckJSON returns why a body may not be decoded, or nil if it may.
func (l Limits) CheckJSON(body []byte) error {
	switch {
	case len(body) > l.Bytes:
		return &TooLargeError{Limit: l.Bytes}
	case len(body) <= uncountedBytes:
		return nil
	}
	tokens := json.NewDecoder(bytes.NewReader(body))
	tokens.UseNumber()
	w := walk{Limits: l}
	err := w.value(tokens, Field{Items: l.Items, Fields: l.Fields})
	if errors.Is(err, errFull) {
		return &TooManyError{Path: "the request", Limit: l.Items}
	}
	return err
}

// errFull says that a value has too many items. The caller, which knows the field's name, adds it.
var errFull = errors.New("too many items")

// value counts what is in the next value.
func (w *walk) value(tokens *json.Decoder, limits Field) error {
	first, err := next(tokens)
	if first != json.Delim('{') && first != json.Delim('[') {
		return err
	}
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	for items := 1; tokens.More(); items++ {
		switch {
		case items > limits.Items:
			return errFull
		case first == json.Delim('['):
			err = w.value(tokens, Field{Items: w.Items, Fields: limits.Fields})
		default:
			err = w.member(tokens, limits.Fields)
		}
		if err != nil {
			return err
		}
	}
	_, err = next(tokens)
	return err
}

func (w *walk) member(tokens *json.Decoder, scope Fields) error {
	key, err := next(tokens)
	if err != nil {
		return err
	}
	name, _ := key.(string) // the decoder admits no other key
	limits := w.field(scope, camelCase(name))
	if err = w.value(tokens, limits); errors.Is(err, errFull) {
		return &TooManyError{Path: fmt.Sprintf("%.63s", name), Limit: limits.Items}
	}
	return within(name, err)
}

func next(tokens *json.Decoder) (json.Token, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, fmt.Errorf("the request is not JSON at byte %d: %w", tokens.InputOffset(), err)
	}
	return token, nil
}

// camelCase gives a field's name in JSON. Protobuf accepts its name in the .proto file too.
func camelCase(name string) string {
	const longest = 64 // no field has a longer name
	if len(name) > longest || !strings.Contains(name, "_") {
		return name
	}
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
