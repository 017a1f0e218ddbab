---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gameserverallocationpolicies.multicluster.agones.dev
spec:
  group: multicluster.agones.dev
  names:
    kind: GameServerAllocationPolicy
    listKind: GameServerAllocationPolicyList
    plural: gameserverallocationpolicies
    shortNames:
    - gsap
    singular: gameserverallocationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.connectionInfo.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.weight
      name: Weight
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          GameServerAllocationPolicy names a cluster that may serve its namespace's
          multi-cluster allocations. Its schema is all its validation.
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
            description: GameServerAllocationPolicySpec places one cluster among the
              others.
            properties:
              connectionInfo:
                description: ConnectionInfo says how to reach the cluster.
                properties:
                  allocationEndpoints:
                    description: |-
                      AllocationEndpoints are the allocator's addresses, as host or host:port.
                      Without any, the policy stands for this cluster.
                    items:
                      type: string
                    minItems: 1
                    type: array
                  clusterName:
                    description: ClusterName tells clusters apart. Each name is tried
                      once for a request.
                    type: string
                  namespace:
                    description: Namespace is where to allocate in that cluster.
                    type: string
                  secretName:
                    description: |-
                      SecretName names a Secret in the policy's namespace that holds tls.crt,
                      tls.key and, if wanted, ca.crt.
                    type: string
                  serverCa:
                    description: |-
                      ServerCA holds PEM certificates to trust, beside the Secret's ca.crt.
                      With neither, the system's roots are trusted.
                    format: byte
                    type: string
                required:
                - namespace
                type: object
              priority:
                description: 'Priority orders the clusters: the lowest number is tried
                  first.'
                format: int32
                minimum: 0
                type: integer
              weight:
                description: Weight is the cluster's share among those of its priority.
                  With 0 it is never tried.
                format: int64
                minimum: 0
                type: integer
            required:
            - priority
            - weight
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
