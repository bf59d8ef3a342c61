apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tallyfold
  labels: {app.kubernetes.io/name: tallyfold}
spec:
  # Without the cluster overlay, a second replica is a separate store that misses the other's POSTs.
  replicas: 1
  serviceName: tallyfold-nodes
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: tallyfold}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tallyfold}
    spec:
      # Service links would set TALLYFOLD_PORT and the like, which Tallyfold refuses as unknown settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tallyfold
          image: tallyfold
          args: [serve, --config, /etc/tallyfold/tallyfold.toml]
          envFrom:
            # Made with deploy/new-tokens; see docs/deployment.md.
            - secretRef: {name: tallyfold-tokens}
          ports:
            - {name: http, containerPort: 9464}
          # An hour: after an upgrade, the store is migrated before the server listens.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz: a gap or a stall in one topic fails it, and would take the only node's queries away as well.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # By the sizing in docs/operations.md, the limit has room for about 20 million users.
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/tallyfold}
            - {name: config, mountPath: /etc/tallyfold, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: tallyfold}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
