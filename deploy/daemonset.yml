# One weftd on each node. The services' own pods need no change.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: weftd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: weftd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: weftd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9338"
    spec:
      # Shows it every pod's processes.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: weftd
          # Your own image, with GCC 16's libstdc++ and tools/install's weftd.
          image: registry.example/weftd
          command: [/usr/local/bin/weftd, "--listen=:9338"]
          ports:
            - name: metrics
              containerPort: 9338
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            # Kubernetes gives added capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
            # The default profile hides /proc/PID/fd of other profiles.
            appArmorProfile:
              type: Unconfined
