version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: .
    strategy: all
    opt:
      - paths=source_relative
      - grpc_api_configuration=routes.yaml
      - omit_package_doc=true
