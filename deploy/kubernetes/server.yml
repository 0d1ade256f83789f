# A StatefulSet only so that each server keeps its snapshots. It can lose them without harm.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: morelike-server
spec:
  serviceName: morelike
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: morelike-server}
  template:
    metadata:
      labels: {app: morelike-server}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "51051"
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set MORELIKE_PORT, for the service of that name.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: morelike
          command: [morelike, serve, --no-worker]
          env:
            - {name: MORELIKE_HOST, value: 0.0.0.0}
            - {name: MORELIKE_KEYS, value: /keys/keys.json}
          envFrom:
            - secretRef: {name: morelike-storage}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 51051}
            - {name: console, containerPort: 52051}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: keys, mountPath: /keys, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: keys, secret: {secretName: morelike-keys}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# Headless, so that a gRPC client sees every ready server and spreads its calls over them.
apiVersion: v1
kind: Service
metadata:
  name: morelike
spec:
  clusterIP: None
  selector: {app: morelike-server}
  ports:
    - {name: grpc, port: 50051}
    - {name: console, port: 52051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: morelike-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: morelike-server}
