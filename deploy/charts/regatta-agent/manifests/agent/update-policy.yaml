# Guards updates to a GameServer inside the API server, so that they need no webhook.
#
# The spec is compared field by field, not whole: typed clients and `kubectl apply`
# send a spec that differs from the stored one without meaning to change it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: regatta-gameserver-updates
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [UPDATE]}
  matchConditions:
    - name: not-the-agent
      expression: request.userInfo.username != 'system:serviceaccount:regatta-system:regatta-agent'
  variables:
    - {name: from, expression: "oldObject.?status.?state.orValue('')"}
    - {name: to, expression: "object.?status.?state.orValue('')"}
    - {name: spec, expression: dyn(object.spec)}
    - {name: stored, expression: dyn(oldObject.spec)}
    - name: processes
      expression: >-
        [variables.spec, variables.stored].map(s, s.?template.?spec.?containers.orValue([]).map(c, [
          dyn(c.?name.orValue('')), dyn(c.?image.orValue('')), dyn(c.?command.orValue([])), dyn(c.?args.orValue([])),
          dyn(c.?env.orValue([]).map(e, [e.?name.orValue(''), e.?value.orValue('')]))]))
  validations:
    - expression: >-
        variables.to == variables.from || variables.to in ['PortAllocation', 'Creating', 'Starting', 'Scheduled',
        'RequestReady', 'Ready', 'Reserved', 'Allocated', 'Unhealthy', 'Error', 'Shutdown']
      message: "status.state: must be one of the states of a GameServer"
    - expression: >-
        !(variables.from in ['Unhealthy', 'Error', 'Shutdown']) || variables.to == variables.from || variables.to == 'Shutdown'
      messageExpression: "'status.state: a server that is ' + variables.from + ' cannot become ' + variables.to"
    - expression: variables.processes[0] == variables.processes[1]
      message: "spec.template: the Pod is never rebuilt; create a new GameServer, or use a Fleet"
    - expression: >-
        variables.spec.?ports.orValue([]).all(p, variables.stored.?ports.orValue([]).exists(q,
          ['containerPort', 'hostPort'].all(k, !(k in p) || !(k in q) || p[k] == q[k])))
      message: "spec.ports: the Pod is never rebuilt; create a new GameServer, or use a Fleet"
    - expression: >-
        ['health', 'sdkServer', 'eviction'].all(part, !(part in variables.spec) || !(part in variables.stored) ||
          variables.spec[part].all(k, variables.spec[part][k] in [dyn(0), dyn(false), dyn('')] ||
            k in variables.stored[part] && variables.spec[part][k] == variables.stored[part][k]))
      message: "spec: health, sdkServer and eviction are read once; create a new GameServer, or use a Fleet"
    - expression: >-
        ['regatta.dev/start-deadline', 'regatta.dev/ttl-after-failed'].all(k,
          object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k] ||
          object.metadata.?annotations[?k].orValue('0').matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'))
      message: 'metadata.annotations: regatta.dev/start-deadline and regatta.dev/ttl-after-failed must be durations such as "90s" or "5m"'
    - expression: >-
        ['agones.dev/dev-address'].all(k,
          object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k] ||
          oldObject.metadata.?annotations[?k].hasValue() && isIP(object.metadata.?annotations[?k].orValue('')))
      message: "metadata.annotations: agones.dev/dev-address cannot be added or removed, and must be an IP address"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: regatta-gameserver-updates
spec:
  policyName: regatta-gameserver-updates
  validationActions: [Deny]
