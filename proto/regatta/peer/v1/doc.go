// Package peerv1 is the protocol between the replicas of a hub.
package peerv1
