apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yml
  - pod-monitor.yml
  - prometheus-rule.yml

# To have the kubelet restart an app that is deadlocked or frozen, once the incident is saved:
#components: [restart-when-hung]

images:
  # Where you pushed the image that deploy/Dockerfile builds.
  - {name: actorscope, newName: actorscope, newTag: 0.1.0}

labels:
  # A Prometheus ignores monitors and rules that its selectors do not match. kube-prometheus-stack's look for this
  # label, with the name of its Helm release.
  - pairs: {release: kube-prometheus-stack}
