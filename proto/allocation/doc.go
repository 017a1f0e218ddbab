// Package allocationpb is the allocator service's protocol, which agents and the hub both serve.
package allocationpb
