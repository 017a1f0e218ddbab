// Package alphapb is the part of the game server SDK's protocol that tracks players.
package alphapb
