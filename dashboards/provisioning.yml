# Copy this file into Grafana's provisioning/dashboards/ folder, and the JSON files beside it into the path below.
apiVersion: 1
providers:
  - name: actorscope
    type: file
    folder: actorscope
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards/actorscope
