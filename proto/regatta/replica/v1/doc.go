// Package replicav1 is the protocol by which an agent replica hands allocations to the leader.
package replicav1
