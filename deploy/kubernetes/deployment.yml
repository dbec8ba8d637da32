# An app with the collector as a native sidecar, which starts before the app and stops after it.
# Needs Kubernetes 1.29 or later, and meets the `restricted` Pod Security Standard.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: shop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop
        # The PodMonitor looks for this.
        actorscope: sidecar
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        # Every container joins this group, and each file in the volume gets it.
        fsGroup: 10000
        seccompProfile: {type: RuntimeDefault}

      volumes:
        # The segments count against the app's memory limit, and the incidents and crash reports against the collector's.
        - name: actorscope
          emptyDir: {medium: Memory, sizeLimit: 64Mi}

      initContainers:
        # The collector has to remove the app's ended segments. The volume's root is sticky, which forbids that, and a
        # folder that the app made would lose the group's write permission to the umask.
        - name: actorscope-folder
          image: actorscope:0.1.0
          command: [install, --directory, --mode, "2770", /run/actorscope/segments]
          volumeMounts:
            - {name: actorscope, mountPath: /run/actorscope}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 32Mi}
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

        - name: actorscope
          image: actorscope:0.1.0
          restartPolicy: Always
          args: [run]
          env:
            - {name: ACTORSCOPE_DIR, value: /run/actorscope/segments}
            # Every address, of IPv6 and of IPv4, since a pod may have either.
            # Any pod can reach this unless a NetworkPolicy says otherwise. For a token, mount a Secret, name its file
            # in ACTORSCOPE_HTTP_TOKEN_FILE, and give it to the PodMonitor; the probe needs none. See docs/security.md.
            # With TLS, the probe needs `scheme: HTTPS`, and the PodMonitor `scheme: https` and a `tlsConfig`.
            - {name: ACTORSCOPE_LISTEN, value: "[::]:9464"}
            # Incidents last as long as the pod. To keep them longer, name a folder of a persistent volume in
            # ACTORSCOPE_INCIDENT_DIR, or export them by OTLP.
            - {name: ACTORSCOPE_LOG_FORMAT, value: json}
          ports:
            - {name: actorscope, containerPort: 9464}
          volumeMounts:
            - {name: actorscope, mountPath: /run/actorscope}
          # The only probe: one for startup would hold the app back, and one for readiness would cut off its traffic.
          livenessProbe:
            httpGet: {path: /healthz, port: 9464}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # The limit has room for a million mailboxes. There is none for CPU, since a throttled collector loses samples.
          resources:
            requests: {cpu: 20m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

      containers:
        # The sample shop. Put your app's image, arguments and probes here, and keep the variables and the mount.
        - name: shop
          image: actorscope:0.1.0
          # The demo has a collector of its own, which has to keep off the sidecar's port. It ignores ACTORSCOPE_DIR.
          args: [demo, --fault, none, --dir, /run/actorscope/segments, --listen, "127.0.0.1:0"]
          env:
            - {name: ACTORSCOPE_DIR, value: /run/actorscope/segments}
            # The `process` label. It defaults to the host name, which is the node's under hostNetwork.
            - name: ACTORSCOPE_PROCESS
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          volumeMounts:
            - {name: actorscope, mountPath: /run/actorscope}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 10002
            runAsGroup: 10002
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
