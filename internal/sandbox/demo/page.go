package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// pageToken can only view, because a link ends up in scrollback and in a browser's history.
const pageToken = "demo-page"

// pageLink leads to the hub's plain loopback port, since no browser knows the sandbox's CA.
func (d *demo) pageLink(ctx context.Context) (string, error) {
	s := d.status(ctx)
	if s == nil {
		return "", errors.New("the sandbox has stopped")
	}
	hub := s.Components[slices.IndexFunc(s.Components, func(c component) bool { return c.Name == "hub-1" })]
	_, _ = d.quietly(ctx, "token", "revoke", pageToken) // an earlier demo's, if there was one
	secret, err := d.quietly(ctx, "token", "create", pageToken, "--role", "view", "--namespace", "*")
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("http://%s/#token=%s", hub.Addresses["http"], strings.TrimSpace(string(secret))), nil
}
