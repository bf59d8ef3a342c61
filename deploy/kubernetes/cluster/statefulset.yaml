apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tallyfold
spec:
  replicas: 3
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tallyfold}
      containers:
        - name: tallyfold
          envFrom:
            # Here the secret also holds TALLYFOLD_CLUSTER__TOKEN.
            - secretRef: {name: tallyfold-tokens}
            # AWS_* variables for the checkpoint bucket.
            - secretRef: {name: tallyfold-object-store, optional: true}
            - configMapRef: {name: tallyfold-cluster}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: TALLYFOLD_CLUSTER__ADVERTISE
              value: $(POD_NAME).tallyfold-nodes.$(POD_NAMESPACE).svc:9464
          # So that a rolling update waits for the shards to be served before it takes the next node. Not all of
          # /readyz: a gap or a stall in a topic can fail that on every node, which would leave the Service empty.
          readinessProbe:
            httpGet: {path: "/readyz?only=shards"}
            periodSeconds: 5
            # A node that has just joined holds no shard until the group's next round.
            successThreshold: 3
            # When a node leaves, all the others restore its shards at once. They stay in the Service meanwhile.
            failureThreshold: 12
          # By the sizing in docs/cluster.md. The request is for 8 of the 16 shards, as while one node is away.
          # The limit is for all 16, which the first node to start may get.
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 8Gi}
