apiVersion: 1
providers:
  - name: weft
    folder: Weft
    type: file
    options:
      # A copy of dashboards/grafana.
      path: /var/lib/grafana/dashboards/weft
