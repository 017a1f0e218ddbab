// Package sdkpb is the game server SDK's protocol.
package sdkpb
