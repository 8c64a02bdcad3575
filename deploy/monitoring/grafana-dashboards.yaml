apiVersion: 1
providers:
  - name: edgepick
    type: file
    options:
      path: /etc/grafana/dashboards
