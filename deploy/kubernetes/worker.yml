apiVersion: apps/v1
kind: Deployment
metadata:
  name: morelike-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: morelike-worker}
  template:
    metadata:
      labels: {app: morelike-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: morelike
          command: [morelike-worker, --processes, "2", --heartbeat, /data/heartbeat]
          envFrom:
            - secretRef: {name: morelike-storage}
          livenessProbe:
            exec:
              command: [sh, -c, 'test -n "$(find /data/heartbeat -mmin -1)"']
            initialDelaySeconds: 60
            periodSeconds: 30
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
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
