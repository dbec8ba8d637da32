# actorscope collector: the staging profile.
#
#   actorscope check --config staging.yml    # prints what is in force, and why
#   actorscope run --config staging.yml
#
# Every value that is set here is the default, so delete what you don't change. To use a line that starts
# with "#key:", remove the "#". Flags and environment variables beat this file.

# production, staging (or canary) or development. Give the apps the same one.
profile: staging

# Where the apps keep their segments, best on tmpfs.
# Default: the user's own folder on tmpfs.
#dir: /run/actorscope

# The IP address and port to serve on. To be scraped from elsewhere, write "[::]:9464", which is every address of IPv6 and IPv4.
listen: 127.0.0.1:9464

http:
  # Where people reach the collector's page. The links to incidents and to its runbooks start with it.
  # Default: the address that it listens on.
  #external_url: https://ops.example.com/shop
  # On loopback with no token, the names that a proxy may send as Host, besides that of http.external_url. "*" allows any.
  #allowed_hosts: [ops.example.com]
  # A file with the token that every route but /healthz and /healthz/app needs: 16 to 4,096 ASCII characters.
  #token_file: token
  # The most open connections. Past it, a new one closes an old one. Allowed: 1 to 10000.
  max_connections: 128
  # How long a connection stays open after it was made, or after its last request. Allowed: 10ms or more.
  timeout: 20s
  tls:
    # The server's PEM certificate chain. With it, the port speaks only HTTPS.
    #cert_file: server.pem
    # Its PEM key.
    #key_file: server.key

# The mean gap between timed messages. If set, the collector warns about an app that differs. Allowed: 1 to 65535.
# Default: 64, 8 or 1, by profile.
#queue_latency_snapshot_interval: 8

# How often a process is read. Allowed: 10ms or more.
mailbox_metrics_poll_interval: 250ms

# What polling backs off to while a process is quiet, or healthy on a crowded host. Past 4 s, a short peak can be missed. Allowed: 10ms or more.
# Default: 1s, or the poll interval if that is longer.
#mailbox_metrics_max_poll_interval: 1s

# The rate below which a process can count as quiet. Allowed: 0 to 1000000000.
quiet_messages_per_second: 100

# What percentiles and peaks look back over. Allowed: 1s or more.
window: 1m

# How long messages wait, with none taken, before a mailbox is stalled; also how long a hang lasts before it shows. Allowed: 10ms or more.
# Default: 5s, or a lower threshold of MailboxStalled, HandlerStuck, LockStuck, ThreadBlocked or WorkersHung.
#stalled_after: 5s

# How long a crashed process is still reported.
keep_crashed_for: 5m

# How long a process is still reported after a clean exit.
keep_exited_for: 30s

# The most series that one process can cause. Allowed: 1000 to 1000000000.
series_per_process: 50000

listing:
  # How many actors of a type get series of their own. All count in the type's totals. Allowed: 1 to 1000000.
  actors_per_type: 20
  # How long a healthy actor has to live to be listed, so that short lives don't churn series.
  min_age: 5s
  # The queue length that lists an actor at once. Allowed: 1 to 1000000000.
  # Default: 256, or a lower threshold of MailboxBacklog.
  #backlog: 256
  # The age of a waiting message, running handler or suspension that lists an actor at once. Allowed: 10ms or more.
  old_message: 1s

incidents:
  # Where incidents are kept. On a disk, they outlast the pod or the host.
  # Default: incidents in crashes.dir if that is set, or else in dir.
  #dir: /var/lib/actorscope/incidents
  # The most incidents. With 0 none is written, and the collector keeps the default number in memory. Allowed: 0 to 10000.
  keep: 200
  # The most that they take together. Allowed: 65536 to 1000000000.
  max_bytes: 8388608

crashes:
  # Where crash reports are kept. On a disk, they outlast the pod or the host.
  # Default: crashes in dir.
  #dir: /var/lib/actorscope/crashes
  # The most reports. The oldest go first, and 0 keeps none. Allowed: 0 to 10000.
  keep: 20
  # The most that they take together. Allowed: 4096 to 1000000000.
  max_bytes: 8388608

log:
  # How much is logged. Allowed: error, warn, info, debug, trace.
  level: info
  # The form of a log line. Allowed: text, json.
  format: text

alerts:
  # An alert links to this, then its name; or to this with its name in place of {alert}.
  # Default: the collector's /runbooks.
  #runbook_base_url: https://wiki.example.com/runbooks
  # These shape both the rules that `actorscope bundle` writes and the collector's own evaluation.
  #ProcessFrozen: {for: 25s, keep_firing_for: 3m}
  #ActorDeadlock: {for: 25s, keep_firing_for: 3m}
  #ThreadBlocked: {threshold: 30s, for: 0s, keep_firing_for: 3m}
  #LockStuck: {warning: {threshold: 30s, for: 0s}, critical: {threshold: 30s, for: 0s}, keep_firing_for: 3m}
  #ConsumerGone: {threshold: 30s, for: 0s, keep_firing_for: 3m}
  #MailboxStalled: {threshold: 30s, for: 0s, keep_firing_for: 3m}
  #AskUnanswered: {threshold: 30s, for: 0s, keep_firing_for: 3m}
  #HandlerStuck: {threshold: 1m, for: 0s, keep_firing_for: 1m}
  #WorkersHung: {threshold: 30s, for: 0s, keep_firing_for: 1m}
  #MailboxSuspended: {for: 5s, keep_firing_for: 1m}
  #MailboxBacklog: {warning: {threshold: 1024, for: 30s}, critical: {threshold: 4096, for: 30s}, keep_firing_for: 2m}
  #StashBacklog: {warning: {threshold: 1m, for: 0s}, critical: {threshold: 3m, for: 0s}, keep_firing_for: 1m}
  #MailboxDwellHigh: {warning: {threshold: 3ms, for: 5m}, critical: {threshold: 12ms, for: 3m}, keep_firing_for: 2m}
  #MailboxNearlyFull: {threshold: 90%, for: 2m, keep_firing_for: 2m}
  #MessagesDropped: {threshold: 10, for: 0s, window: 5m, keep_firing_for: 1m}
  #BroadcastLagging: {threshold: 1, for: 30s, keep_firing_for: 1m}
  #ActorRestartLoop: {threshold: 5, for: 0s, window: 5m, keep_firing_for: 1m}
  #ActorProcessLost: {warning: {for: 1m}, critical: {threshold: 2, for: 0s}, window: 15m, keep_firing_for: 1m}
  #TelemetryDegraded: {threshold: 0, for: 5m, window: 2m, keep_firing_for: 1m}
  #CollectorDown: {for: 2m, window: 1m, keep_firing_for: 0s}
  actor_types:
    #payments: {MailboxDwellHigh: {warning: 50ms, critical: 200ms}}
    #reports: {MailboxDwellHigh: off}

alertmanager:
  # Where the collector posts its alerts itself. List every peer, and no load balancer.
  #urls: [http://alertmanager-0:9093, http://alertmanager-1:9093]
  # How often alerts are posted again. Each lasts four times as long. Allowed: 10ms or more.
  resend_interval: 30s
  # The PEM certificates to trust.
  # Default: the system's roots.
  #ca_file: ca.pem

otlp:
  # Where to export to. Nothing is exported without it.
  #endpoint: https://otel.example.com:4318
  # How to export. Allowed: http/protobuf, grpc.
  # Default: grpc on port 4317, else http/protobuf.
  #protocol: http/protobuf
  # Headers for each request. The variable keeps secrets out of the file, and replaces the map.
  #headers: {authorization: Bearer replace-me}
  # How requests are compressed. Allowed: none, gzip.
  compression: none
  # The limit for one request.
  timeout: 10s
  # The time between exports. Allowed: 10ms or more.
  export_interval: 10s
  # The limit for one export, with its retries.
  export_timeout: 30s
  # Turns TLS off for a gRPC endpoint with no scheme. It never skips a certificate check. Allowed: true, false.
  insecure: false
  # How counters and histograms are sent. The bundled rules and dashboards need cumulative. Allowed: cumulative, delta, lowmemory.
  temporality: cumulative
  # The kind of histogram. The bundled dashboards need explicit buckets. Allowed: explicit_bucket_histogram, base2_exponential_bucket_histogram.
  histogram_aggregation: explicit_bucket_histogram
  # service.name for each app that gives none.
  # Default: the actor system's name.
  #service_name: shop
  # Attributes for every app's resource. An app's own win. The variable replaces the map.
  #resource_attributes: {deployment.environment.name: production}
  # unique tells replicas with one host name apart, by a suffix to service.instance.id. auto does so for localhost. Allowed: auto, process, unique.
  instance_id: auto
  # Whether the start and the end of each incident are sent too, as log records. Allowed: true, false.
  logs: true
  tls:
    # The PEM certificates to trust.
    # Default: the system's roots.
    #ca_file: ca.pem
    # The PEM certificate chain for mutual TLS.
    #cert_file: client.pem
    # Its PEM key.
    #key_file: client.key
