# pilotlight on every node. Build the image from packaging/Containerfile, and name it below.
apiVersion: v1
kind: Namespace
metadata:
  name: pilotlight
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pilotlight
  namespace: pilotlight
data:
  # Add a key "paused" beside this one to stop sampling on all nodes.
  pilotlight.conf: |
    listen = :9464
    #upload-url = http://pyroscope.monitoring:4040
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pilotlight
  namespace: pilotlight
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pilotlight
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pilotlight
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: pilotlight
          image: localhost/pilotlight:latest
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: PILOTLIGHT_LABEL
              value: host=$(NODE_NAME)
          ports:
            - name: metrics
              containerPort: 9464
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # SYS_RESOURCE lifts the limit on locked memory, which holds BPF maps before Linux 5.11.
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, SETUID, SETGID, KILL, SYS_CHROOT,
                    SYS_RESOURCE]
            # The runtimes' default policies forbid reading processes outside the container.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            seccompProfile: {type: Unconfined}
          volumeMounts:
            - {name: config, mountPath: /etc/pilotlight, readOnly: true}
            - {name: profiles, mountPath: /var/lib/pilotlight}
            - {name: run, mountPath: /run/pilotlight}
            - {name: cache, mountPath: /var/cache/pilotlight}
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
            # Only the names in these two are read.
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: containers, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - {name: config, configMap: {name: pilotlight}}
        - {name: profiles, hostPath: {path: /var/lib/pilotlight, type: DirectoryOrCreate}}
        - {name: run, emptyDir: {medium: Memory}}
        - {name: cache, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        - {name: pods, hostPath: {path: /var/log/pods}}
        - {name: containers, hostPath: {path: /var/log/containers}}
