// Package uplinkv1 is the protocol between an agent and the hub.
package uplinkv1
