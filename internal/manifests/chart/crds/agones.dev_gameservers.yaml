---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gameservers.agones.dev
spec:
  group: agones.dev
  names:
    kind: GameServer
    listKind: GameServerList
    plural: gameservers
    shortNames:
    - gs
    singular: gameserver
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.address
      name: Address
      type: string
    - jsonPath: .status.ports[0].port
      name: Port
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .metadata.annotations.regatta\.dev/reason
      name: Reason
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: GameServer is one dedicated game server, run in one Pod.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: GameServerSpec describes a server. It is read once, when
              the Pod is built.
            properties:
              container:
                description: Container names the game container. It is needed when
                  the Pod has several.
                maxLength: 63
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                type: string
              counters:
                additionalProperties:
                  description: CounterStatus is a number between 0 and a capacity.
                  properties:
                    capacity:
                      default: 1000
                      format: int64
                      minimum: 0
                      type: integer
                    count:
                      default: 0
                      format: int64
                      minimum: 0
                      type: integer
                  type: object
                description: Counters declares the server's counters and their first
                  values.
                maxProperties: 1000
                type: object
              eviction:
                description: Eviction says when Kubernetes may evict the Pod.
                properties:
                  safe:
                    description: Safe is Never (the default), OnUpgrade or Always.
                    enum:
                    - ""
                    - Always
                    - OnUpgrade
                    - Never
                    type: string
                type: object
              health:
                description: Health says how often the game must ping the SDK server.
                properties:
                  disabled:
                    description: Disabled turns the check off.
                    type: boolean
                  failureThreshold:
                    description: FailureThreshold is how many periods in a row may
                      pass without a ping. The default is 3.
                    format: int32
                    minimum: 0
                    type: integer
                  initialDelaySeconds:
                    description: InitialDelaySeconds is the time from the game's start
                      to the first check. The default is 5.
                    format: int32
                    minimum: 0
                    type: integer
                  periodSeconds:
                    description: PeriodSeconds is the longest time between two pings.
                      The default is 5.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              immutableReplicas:
                default: 1
                description: ImmutableReplicas is always 1. It lets a disruption budget
                  cover the Pod.
                format: int32
                maximum: 1
                minimum: 1
                type: integer
              lists:
                additionalProperties:
                  description: ListStatus is an ordered set of strings with a capacity.
                  properties:
                    capacity:
                      default: 1000
                      format: int64
                      minimum: 0
                      type: integer
                    values:
                      default: []
                      items:
                        type: string
                      type: array
                  type: object
                description: Lists declares the server's lists and their first values.
                maxProperties: 1000
                type: object
              players:
                description: 'Players is refused: track players with a list.'
                properties:
                  initialCapacity:
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              ports:
                description: Ports are the ports that players connect to.
                items:
                  description: GameServerPort is one port of a server.
                  properties:
                    container:
                      description: Container names the container that listens. It
                        defaults to the game container.
                      type: string
                    containerPort:
                      description: ContainerPort is the port that the container listens
                        on.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                    hostPort:
                      description: HostPort is the port on the node. Give it only
                        with the Static policy.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                    name:
                      description: Name identifies the port in the status.
                      type: string
                    portPolicy:
                      description: PortPolicy is Dynamic (the default), Static, Passthrough
                        or None.
                      enum:
                      - ""
                      - Dynamic
                      - Static
                      - Passthrough
                      - None
                      type: string
                    protocol:
                      description: Protocol is UDP (the default), TCP, or TCPUDP for
                        both on one number.
                      enum:
                      - ""
                      - UDP
                      - TCP
                      - TCPUDP
                      type: string
                    range:
                      description: Range names the range that a Dynamic or Passthrough
                        port is drawn from.
                      type: string
                  type: object
                type: array
              scheduling:
                description: Scheduling is Packed (the default) or Distributed.
                enum:
                - ""
                - Packed
                - Distributed
                type: string
              sdkServer:
                description: SDKServer configures the sidecar.
                properties:
                  grpcPort:
                    description: GRPCPort is where the game reaches the SDK over gRPC.
                      The default is 9357.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  httpPort:
                    description: HTTPPort is where the game reaches the SDK over REST.
                      The default is 9358.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  logLevel:
                    description: LogLevel is Error, Info (the default), Debug or Trace.
                    enum:
                    - ""
                    - Error
                    - Info
                    - Debug
                    - Trace
                    type: string
                type: object
              template:
                description: Template describes the Pod. Its fields are checked once,
                  at admission.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - template
            type: object
          status:
            description: Status is no subresource, so that one write can change it
              and the metadata together.
            properties:
              address:
                description: Address is the node's best address.
                type: string
              addresses:
                description: Addresses are all addresses of the node, then those of
                  the Pod.
                items:
                  description: NodeAddress contains information for the node's address.
                  properties:
                    address:
                      description: The node address.
                      type: string
                    type:
                      description: Node address type, one of Hostname, ExternalIP
                        or InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              counters:
                additionalProperties:
                  description: CounterStatus is a number between 0 and a capacity.
                  properties:
                    capacity:
                      default: 1000
                      format: int64
                      minimum: 0
                      type: integer
                    count:
                      default: 0
                      format: int64
                      minimum: 0
                      type: integer
                  type: object
                description: Counters are the live values of the counters that the
                  spec declares.
                maxProperties: 1000
                type: object
              eviction:
                description: Eviction is the eviction setting in force.
                properties:
                  safe:
                    description: Safe is Never (the default), OnUpgrade or Always.
                    enum:
                    - ""
                    - Always
                    - OnUpgrade
                    - Never
                    type: string
                type: object
              immutableReplicas:
                default: 1
                description: ImmutableReplicas is always 1.
                format: int32
                maximum: 1
                minimum: 1
                type: integer
              lists:
                additionalProperties:
                  description: ListStatus is an ordered set of strings with a capacity.
                  properties:
                    capacity:
                      default: 1000
                      format: int64
                      minimum: 0
                      type: integer
                    values:
                      default: []
                      items:
                        type: string
                      type: array
                  type: object
                description: Lists are the live values of the lists that the spec
                  declares.
                maxProperties: 1000
                type: object
              nodeName:
                description: NodeName names the node that runs the Pod.
                type: string
              players:
                description: Players is never set by Regatta.
                nullable: true
                properties:
                  capacity:
                    format: int64
                    type: integer
                  count:
                    format: int64
                    type: integer
                  ids:
                    items:
                      type: string
                    type: array
                type: object
              ports:
                description: Ports are the ports that players connect to, in the order
                  of the spec.
                items:
                  description: GameServerStatusPort is a port that players connect
                    to.
                  properties:
                    name:
                      type: string
                    port:
                      format: int32
                      type: integer
                  required:
                  - port
                  type: object
                type: array
              reservedUntil:
                description: ReservedUntil is the end of a timed reservation.
                format: date-time
                nullable: true
                type: string
              state:
                description: State is the server's place in its lifecycle. A state
                  that a client writes is acted on.
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .status.state
    - jsonPath: .status.nodeName
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.immutableReplicas
        statusReplicasPath: .status.immutableReplicas
