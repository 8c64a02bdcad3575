# A demo with no credentials, so every port is published on loopback only. See docs/operating/monitoring.md
# and docs/using/proxies.md.
name: edgepick

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  edgepick:
    <<: *confined
    build: ..
    command: [serve, --allow-unauthenticated]
    read_only: true
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]

  load:
    <<: *confined
    build: ..
    entrypoint: [python, /demo_load.py, "edgepick:50051"]
    init: true  # or Python, as process 1, would ignore SIGTERM
    read_only: true
    healthcheck: {disable: true}  # the image's is for a server
    volumes: ["./monitoring/demo_load.py:/demo_load.py:ro"]
    depends_on:
      edgepick: {condition: service_healthy}

  # Replace this with your own model server.
  model:
    <<: *confined
    build: ..
    entrypoint: [python, /demo_model.py, "0.0.0.0:8000"]
    read_only: true
    healthcheck: {disable: true}  # the edge watches it
    volumes: ["./demo_model.py:/demo_model.py:ro"]

  edge:
    <<: *confined
    build: ..
    entrypoint: [edgepick-edge]
    command:
      - --edge=gpu-1
      - --upstream=http://model:8000
      - --advertise=http://edge:8471
      - --target=edgepick:50051
      - --site=proxies
      - --allow-unauthenticated
    read_only: true
    stop_grace_period: 40s  # it drains for up to 30
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8471/edgepick/ready')"]
    depends_on:
      edgepick: {condition: service_healthy}
      model: {condition: service_started}

  proxy:
    <<: *confined
    build: ..
    entrypoint: [edgepick-proxy]
    command: [--device=robot-7, "--target=edgepick:50051", --site=proxies, --allow-unauthenticated]
    read_only: true
    stop_grace_period: 40s
    healthcheck: {disable: true}
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      edge: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone may look, and nobody can log in with the stock password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/edgepick.json
    volumes:
      - ./monitoring/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/edgepick.yaml:ro
      - ./monitoring/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/edgepick.yaml:ro
      - ./monitoring/dashboard.json:/etc/grafana/dashboards/edgepick.json:ro
