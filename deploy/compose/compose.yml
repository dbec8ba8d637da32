# A sample app, the collector, Prometheus, Alertmanager and Grafana, with this repository's rules, routing and dashboards.
#   docker compose --file deploy/compose/compose.yml up --build
# With FAULT=stall in the environment, or another of `actorscope demo --help`, the app falls ill.
name: actorscope

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-build: &build
  context: ../..
  dockerfile: deploy/Dockerfile

services:
  # Put your app here, and keep the group, the variables and the volume.
  shop:
    <<: *confined
    build: *build
    # The demo has a collector of its own, which nothing here uses. It ignores ACTORSCOPE_DIR.
    command: [demo, --fault, "${FAULT:-none}", --dir, /run/actorscope, --listen, "127.0.0.1:0"]
    user: "10002:10002"
    group_add: ["10000"]
    read_only: true
    environment:
      ACTORSCOPE_DIR: /run/actorscope
      # The `process` label. It defaults to the host name, which changes with each new container.
      ACTORSCOPE_PROCESS: shop-1
    volumes:
      - segments:/run/actorscope

  collector:
    <<: *confined
    build: *build
    read_only: true
    mem_limit: 256m
    environment:
      # The incidents go there too.
      ACTORSCOPE_CRASH_DIR: /var/lib/actorscope
      ACTORSCOPE_EXTERNAL_URL: http://127.0.0.1:9464
    volumes:
      - segments:/run/actorscope
      - crashes:/var/lib/actorscope
    # The alerts link to the runbooks at this address. Before you publish it more widely, see docs/security.md.
    ports: ["127.0.0.1:9464:9464"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.3
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://127.0.0.1:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../alert-rules/actorscope.rules.yml:/etc/prometheus/actorscope.rules.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://127.0.0.1:9093
      # It has no peers.
      - --cluster.listen-address=
    volumes:
      - ../../alert-rules/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      # For pagerduty-routing-key and slack-webhook-url, which user 65534 has to be able to read. Without them, alerts
      # show on Alertmanager's page and nobody is notified.
      - ./secrets:/etc/alertmanager/secrets:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    # Anyone who reaches the port may look, and there is no account whose password could be left at its default.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/actorscope/overview.json
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ../../dashboards/provisioning.yml:/etc/grafana/provisioning/dashboards/actorscope.yml:ro
      - ../../dashboards:/var/lib/grafana/dashboards/actorscope:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  # A service's own `tmpfs:` cannot be shared; a volume can. The setgid bit gives each segment the collector's group.
  segments:
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=64m,uid=10001,gid=10000,mode=2770"}
  crashes:
  prometheus:
  alertmanager:
