# Has the Prometheus Operator scrape every sidecar in this namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: actorscope
spec:
  selector:
    matchLabels:
      actorscope: sidecar
  podMetricsEndpoints:
    - port: actorscope
      path: /metrics
      # Keep it short: some alerts hold for only 5 or 10 s, and a process that has exited is reported for 30 s.
      interval: 10s
      # CollectorDown joins `up` to the collector's series by job and instance, so both have to be Prometheus's own.
      # The collector's labels, such as `process` and `pid`, clash with none that the operator adds.
      honorLabels: false
      relabelings:
        # CollectorDown names the instance. A pod's name says more than its address, which the next pod may be given.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_name]
          targetLabel: instance
      # If the collector has a token:
      # authorization:
      #   credentials: {name: actorscope, key: token}
