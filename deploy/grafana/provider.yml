apiVersion: 1
providers:
  - name: morelike
    options:
      path: /etc/grafana/dashboards
