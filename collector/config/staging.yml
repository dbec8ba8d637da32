# actorscope collector: staging and canaries, with denser timing than production.
#
#   actorscope check --config staging.yml    # prints what is in force, and why
#   actorscope run --config staging.yml
#
# Every value that is set here is the default, so delete what you don't change. To use a line that starts
# with "#key:", remove the "#". Flags and environment variables beat this file.

# production, staging or development. Give the apps the same one, through ACTORSCOPE_PROFILE.
profile: staging

# Where the apps keep their segments: their ACTORSCOPE_DIR, best on tmpfs. By default, a folder of this user's own.
#dir: /run/actorscope

# Serves /metrics. To be scraped from another host or pod, write 0.0.0.0:9464.
listen: 127.0.0.1:9464

# Beyond loopback, set a token and TLS. Replacing their files needs no restart.
http:
  # Every route but /healthz then needs it, as a bearer token or as any user's password.
  #token_file: token
  # Past this, a new connection closes an old one, first of those that have not been let in.
  max_connections: 128
  # From connecting to the first request, and from each request to the next.
  timeout: 20s
  tls:
    #cert_file: server.pem
    #key_file: server.key

# A busy mailbox times one message in this many. Counts are exact at any value.
# Apps choose their own; with this set, the collector warns about an app that differs.
#queue_latency_snapshot_interval: 8

# How often each process is read.
mailbox_metrics_poll_interval: 250ms
# While a process is quiet, polling backs off to this. Past 4s, a short peak can be missed.
#mailbox_metrics_max_poll_interval: 1s
# A process can count as quiet below this rate.
quiet_messages_per_second: 100

# What percentiles and peaks look back over.
window: 1m
# A mailbox is stalled once messages have waited this long with none taken. Unset, it follows a lower alert.
#stalled_after: 5s
# How long a process is still reported after a crash, and after a clean exit.
keep_crashed_for: 5m
keep_exited_for: 30s

# The most series that one process can cause.
series_per_process: 50000

# Which actors get series of their own. Every actor counts in its type's totals, listed or not.
listing:
  actors_per_type: 20
  # A healthy actor has to live this long first, so that short lives don't churn series.
  min_age: 5s
  # A queue this long lists an actor at once. Unset, it follows a lower MailboxBacklog.
  #backlog: 256
  # So does a waiting message, a running handler or a suspension this old.
  old_message: 1s

# A report of each unclean death, which `actorscope dump` reads. The oldest go first.
crashes:
  # By default, "crashes" in the folder of the segments. On a disk, they outlast the pod or the host.
  #dir: /var/lib/actorscope/crashes
  keep: 20
  max_bytes: 8388608

log:
  # error, warn, info, debug or trace
  level: info
  # text or json
  format: text

# These shape both the rules that `actorscope bundle` writes and the collector's own evaluation.
# `actorscope check` prints every alert's settings, in a form that can be pasted here.
alerts:
  # Where alerts link to: this, then the alert's name. By default, the collector's own /runbooks.
  #runbook_base_url: https://wiki.example.com/runbooks
  #MailboxDwellHigh: {warning: {threshold: 3ms, for: 5m}, critical: {threshold: 12ms, for: 3m}}
  actor_types:
    #payments: {MailboxDwellHigh: {warning: 50ms, critical: 200ms}}
    #reports: {MailboxDwellHigh: off}

# With no Prometheus, the collector can post its alerts itself. List every peer, and no load balancer.
alertmanager:
  #urls: [http://alertmanager-0:9093, http://alertmanager-1:9093]
  # An alert expires after four of these, if the collector falls silent.
  resend_interval: 30s
  # Trusted in place of the system's roots.
  #ca_file: ca.pem

# Nothing is exported until there is an endpoint. The standard OTEL_EXPORTER_OTLP_* variables work too.
otlp:
  # Over HTTP, /v1/metrics is added unless it is there.
  #endpoint: https://otel.example.com:4318
  # http/protobuf or grpc. Unset, it is grpc for port 4317 and http/protobuf for any other.
  #protocol: http/protobuf
  # To keep secrets out of this file, set OTEL_EXPORTER_OTLP_HEADERS instead.
  #headers:
    #authorization: Bearer replace-me
  # none or gzip
  compression: none
  # The limit for one request.
  timeout: 10s
  export_interval: 10s
  # The limit for one export, with its retries.
  export_timeout: 30s
  # Whether a gRPC endpoint with no scheme goes without TLS.
  insecure: false
  # These two take no other value.
  temporality: cumulative
  histogram_aggregation: explicit_bucket_histogram
  # PEM files, relative to this one.
  tls:
    # Trusted in place of the system's roots.
    #ca_file: ca.pem
    # For mutual TLS.
    #cert_file: client.pem
    #key_file: client.key
