// Package webv1 is what the hub's web page reads. Programs are better served by regatta.hub.v1.
package webv1
