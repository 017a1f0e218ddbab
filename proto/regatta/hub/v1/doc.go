// Package hubv1 is the hub's API: allocation, the live view, policies and tokens.
package hubv1
