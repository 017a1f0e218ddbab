// Package betapb is the part of the game server SDK's protocol for counters and lists.
package betapb
