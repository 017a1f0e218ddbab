# The REST route of every rpc that has one. Keeping them here lets the .proto
# files compile with nothing but protobuf's own well-known types.
type: google.api.Service
config_version: 3
http:
  rules:
    # The game server SDK.

    # The allocator service.
    - selector: allocation.AllocationService.Allocate
      post: /gameserverallocation
      body: "*"

    # The hub.
