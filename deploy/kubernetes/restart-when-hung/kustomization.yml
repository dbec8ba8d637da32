# Optional. The kubelet restarts the app's container when the sidecar has found it deadlocked or frozen, or its executor
# stopped, and has saved the incident. See docs/incidents.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: shop
      spec:
        template:
          spec:
            containers:
              - name: shop
                # Only a 503 fails it. An httpGet would also fail while the sidecar is down, and restart a healthy app.
                # It needs bash in the app's image, and a sidecar with no TLS.
                livenessProbe:
                  exec:
                    command:
                      - bash
                      - -c
                      - >-
                        ! (exec 3<>/dev/tcp/127.0.0.1/9464 && printf 'GET /healthz/app HTTP/1.0\r\n\r\n' >&3
                        && read -r -t 3 _ status _ <&3 && [ "$status" = 503 ])
                  periodSeconds: 10
                  timeoutSeconds: 10
                  # A page needs 10 s more to leave Alertmanager, which this leaves time for.
                  failureThreshold: 3
