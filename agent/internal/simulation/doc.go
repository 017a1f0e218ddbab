// Package simulation has only tests. They join the hub's attempt protocol to the
// agent's allocator, both real, on a simulated clock. Between them are a network
// that loses and delays messages, an etcd that fails, and processes that die.
//
// It lives here because only this part of the tree may import the allocator.
package simulation
