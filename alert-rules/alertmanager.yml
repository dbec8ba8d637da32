# Routing for actorscope's alerts, for Alertmanager 0.25 or later.
#
#   critical            PagerDuty: one incident for an actor system, whatever follows from the fault
#   warning             Slack: one message for each kind of alert in an actor system
#   CollectorHeartbeat  a dead man's switch, once you have given its address below
#
# Put each secret in a file that Alertmanager can read. They are read when a notification is sent, so
# `amtool check-config` cannot tell that one is missing: rehearse with `actorscope demo --fault stall`.
#
#   /etc/alertmanager/secrets/pagerduty-routing-key   the 32-character key of an Events API v2 integration
#   /etc/alertmanager/secrets/slack-webhook-url       the address of an incoming webhook
#
# To add this to an Alertmanager that you already run, copy the receivers and the inhibit rules, and put this route
# under yours with a matcher on the alerts' names. The templates are inline, so no other file is needed.

route:
  receiver: slack
  group_by: [actor_system, alertname]
  # A stall's first signs, such as rejected sends, come half a minute before its page. This wait lets the page mute them.
  group_wait: 1m
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # A collector that runs with --alertmanager sends this for as long as it lives. One switch is kept quiet by any
    # collector, so give each collector a route that matches its `collector` label, and a receiver of its own.
    - matchers: ['alertname="CollectorHeartbeat"']
      receiver: dead-mans-switch
      group_by: [collector]
      group_wait: 0s
      group_interval: 30s
      repeat_interval: 50s

    # One group is one incident. The rules have already held, so the wait only gathers alerts that fire together.
    # If one Alertmanager serves several environments, add their label (`cluster`, say) to every group_by and equal.
    - matchers: ['severity="critical"']
      receiver: pagerduty
      group_by: [actor_system]
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 4h

# A cause mutes its consequences. Three things to keep true when you change these:
#
# - An alert mutes only those about the actor, the type or the process that it names. Actors that wait on a stalled one
#   have alerts of their own, which join the same incident.
# - Only a critical alert of the same actor system may mute a critical one. A muted alert's resolve is never sent, so
#   the incident is closed by the resolve of the alert that muted it, which must be in the same group.
# - `equal` also holds when both alerts lack the label. So each rule names its alerts, and `instance`, which only some
#   back ends add, does no harm where it is missing.
inhibit_rules:
  # No thread of a frozen process runs, so all that its mailboxes and tasks show follows from that.
  - source_matchers: ['alertname="ProcessFrozen"']
    target_matchers:
      - alertname=~"MailboxStalled|AskUnanswered|HandlerStuck|MailboxSuspended|MailboxBacklog|MailboxDwellHigh|MailboxNearlyFull|LockStuck|ThreadBlocked|WorkersHung|BroadcastLagging"
    equal: [actor_system, process, instance]

  # Of the alerts that say that one actor has stopped, the one that says most is kept.
  - source_matchers: ['alertname="ActorDeadlock"']
    target_matchers: ['alertname=~"MailboxStalled|AskUnanswered"']
    equal: [actor_system, process, instance, actor_type, pid]
  - source_matchers: ['alertname="MailboxStalled"']
    target_matchers: ['alertname="AskUnanswered"']
    equal: [actor_system, process, instance, actor_type, pid]
  - source_matchers: ['alertname=~"ActorDeadlock|MailboxStalled|AskUnanswered"']
    target_matchers: ['alertname="HandlerStuck"']
    equal: [actor_system, process, instance, actor_type, pid]

  # A stopped actor's queue grows, fills and overflows. Losses are counted for its type.
  - source_matchers: ['alertname=~"ActorDeadlock|MailboxStalled"']
    target_matchers: ['alertname=~"MailboxBacklog|MailboxDwellHigh|MailboxNearlyFull|MailboxSuspended"']
    equal: [actor_system, process, instance, actor_type, pid]
  - source_matchers: ['alertname=~"ActorDeadlock|MailboxStalled|ConsumerGone"']
    target_matchers: ['alertname="MessagesDropped"']
    equal: [actor_system, process, instance, actor_type]

  # Once the last of a channel's workers has hung, the channel stalls.
  - source_matchers: ['alertname=~"ActorDeadlock|MailboxStalled"']
    target_matchers: ['alertname="WorkersHung"']
    equal: [actor_system, process, instance, actor_type]

  # Messages in a long queue wait long. A warning never mutes a page.
  - source_matchers: ['alertname="MailboxBacklog"', 'severity="critical"']
    target_matchers: ['alertname="MailboxDwellHigh"']
    equal: [actor_system, process, instance, actor_type, pid]
  - source_matchers: ['alertname="MailboxBacklog"']
    target_matchers: ['alertname="MailboxDwellHigh"', 'severity="warning"']
    equal: [actor_system, process, instance, actor_type, pid]

  # The alerts that have two severities. ActorProcessLost has no actor_type or pid on either side, and LockStuck no pid.
  - source_matchers: ['alertname=~"MailboxDwellHigh|MailboxBacklog|StashBacklog|ActorProcessLost|LockStuck"', 'severity="critical"']
    target_matchers: ['severity="warning"']
    equal: [alertname, actor_system, process, instance, actor_type, pid]

receivers:
  - name: pagerduty
    pagerduty_configs:
      # Do not use service_key: it selects the old API, and ignores `url`.
      - routing_key_file: /etc/alertmanager/secrets/pagerduty-routing-key
        # For an account in the EU service region, the host is events.eu.pagerduty.com.
        url: https://events.pagerduty.com/v2/enqueue
        send_resolved: true
        severity: critical
        source: '{{ or .GroupLabels.actor_system "actorscope" }}'
        client: actorscope

        # The title, the links and `cause` are those of the alert that is most to blame. Each pattern is tried on
        # "<alert> <cause>", and a later one wins: any alert; a stop behind another actor, a lock or a stopped executor; a
        # lock whose holder waits on an actor; a stop for want of a worker or of a reply that was put by; a stop of the
        # actor's own making; a consumer that has gone; any other lock; a blocked thread; a deadlock; a frozen process.
        # Inline templates can share no code, so change all four together.
        description: |-
          {{- $lead := index .Alerts 0 }}
          {{- range $pattern := stringSlice "" "Stalled|Unanswered" "LockStuck" "Unanswered $|reply_kept|not_scheduled" "Stalled $|(Stalled|Unanswered) (handler|io|awaiting|lost_wake_up|not_receiving|blocked_thread|waiting_on_task|suspended|unknown|permits|pool|.*deadlock)" "Gone" "LockStuck ([^w]|waiting_on_(lock|task))" "ThreadBlocked" "Deadlock|LockStuck deadlock" "Frozen" }}
            {{- range $.Alerts.Firing }}{{ if match $pattern (print .Labels.alertname " " .Annotations.cause) }}{{ $lead = . }}{{ end }}{{ end }}
          {{- end }}
          {{- or $lead.Annotations.summary $lead.Labels.alertname | reReplaceAll `\s+` " " | printf "%.700s" }}
          {{- with .GroupLabels.actor_system }} [{{ reReplaceAll `\s+` " " . }}]{{ end }}
          {{- if gt (len .Alerts.Firing) 1 }} (+{{ len (slice .Alerts.Firing 1) }} more){{ end }}
        links:
          - text: Runbook
            href: |-
              {{- $lead := index .Alerts 0 }}
              {{- range $pattern := stringSlice "" "Stalled|Unanswered" "LockStuck" "Unanswered $|reply_kept|not_scheduled" "Stalled $|(Stalled|Unanswered) (handler|io|awaiting|lost_wake_up|not_receiving|blocked_thread|waiting_on_task|suspended|unknown|permits|pool|.*deadlock)" "Gone" "LockStuck ([^w]|waiting_on_(lock|task))" "ThreadBlocked" "Deadlock|LockStuck deadlock" "Frozen" }}
                {{- range $.Alerts.Firing }}{{ if match $pattern (print .Labels.alertname " " .Annotations.cause) }}{{ $lead = . }}{{ end }}{{ end }}
              {{- end }}
              {{- $lead.Annotations.runbook_url }}
          # Only an alert that a collector posts itself has this link, and an empty one is left out.
          - text: Incident
            href: |-
              {{- $lead := index .Alerts 0 }}
              {{- range $pattern := stringSlice "" "Stalled|Unanswered" "LockStuck" "Unanswered $|reply_kept|not_scheduled" "Stalled $|(Stalled|Unanswered) (handler|io|awaiting|lost_wake_up|not_receiving|blocked_thread|waiting_on_task|suspended|unknown|permits|pool|.*deadlock)" "Gone" "LockStuck ([^w]|waiting_on_(lock|task))" "ThreadBlocked" "Deadlock|LockStuck deadlock" "Frozen" }}
                {{- range $.Alerts.Firing }}{{ if match $pattern (print .Labels.alertname " " .Annotations.cause) }}{{ $lead = . }}{{ end }}{{ end }}
              {{- end }}
              {{- $lead.Annotations.incident_url }}
        # From 0.30, Alertmanager reads each of these as YAML if it can, and before 0.34 runs the parts as templates
        # again: a name such as main::{{closure}} would lose the page. No YAML starts with a backtick, so each of these
        # must, and then it stays text.
        details:
          cause: |-
            {{- $lead := index .Alerts 0 }}
            {{- range $pattern := stringSlice "" "Stalled|Unanswered" "LockStuck" "Unanswered $|reply_kept|not_scheduled" "Stalled $|(Stalled|Unanswered) (handler|io|awaiting|lost_wake_up|not_receiving|blocked_thread|waiting_on_task|suspended|unknown|permits|pool|.*deadlock)" "Gone" "LockStuck ([^w]|waiting_on_(lock|task))" "ThreadBlocked" "Deadlock|LockStuck deadlock" "Frozen" }}
              {{- range $.Alerts.Firing }}{{ if match $pattern (print .Labels.alertname " " .Annotations.cause) }}{{ $lead = . }}{{ end }}{{ end }}
            {{- end -}}
            `{{ $lead.Labels.alertname }}{{ with $lead.Annotations.cause }} ({{ . }}){{ end }}`: {{ $lead.Annotations.description }}
          # These two replace lists that have no bound: PagerDuty takes 512 KB.
          firing: |-
            {{- range $i, $_ := .Alerts.Firing }}{{ if lt $i 10 }}`{{ .Labels.alertname }}`: {{ .Annotations.description }}
            {{ end }}{{ end }}
            {{- if gt (len .Alerts.Firing) 10 }}and {{ len (slice .Alerts.Firing 10) }} more{{ end }}
          resolved: |-
            {{- range $i, $_ := .Alerts.Resolved }}{{ if lt $i 10 }}`{{ .Labels.alertname }}`: {{ .Annotations.summary }}
            {{ end }}{{ end }}
            {{- if gt (len .Alerts.Resolved) 10 }}and {{ len (slice .Alerts.Resolved 10) }} more{{ end }}

  - name: slack
    slack_configs:
      - api_url_file: /etc/alertmanager/secrets/slack-webhook-url
        send_resolved: true
        username: actorscope
        color: '{{ if eq .Status "firing" }}warning{{ else }}good{{ end }}'
        # Names come from the app, and must stay text: Slack would take <!channel> for a mention, and *a* for bold. So
        # the templates escape & < >, and markup is allowed only in a field that is empty (an empty list means all).
        mrkdwn_in: [pretext]
        # The title is that of the first alert that does not merely wait for something else, if there is one.
        title: &title |-
          {{- $alerts := or .Alerts.Firing .Alerts }}{{ $lead := index $alerts 0 }}
          {{- range $alerts }}{{ if match "waiting_on_(actor|lock)|executor_stopped" $lead.Annotations.cause }}{{ $lead = . }}{{ end }}{{ end }}
          {{- $title := or $lead.Annotations.summary $lead.Labels.alertname | printf "%.400s" }}
          {{- with .GroupLabels.actor_system }}{{ $title = printf "%s [%s]" $title . }}{{ end }}
          {{- if eq .Status "resolved" }}Resolved: {{ end }}
          {{- $title | reReplaceAll `\s+` " " | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}
          {{- if gt (len $alerts) 1 }} (+{{ len (slice $alerts 1) }} more){{ end }}
        fallback: *title
        title_link: '{{ (index .Alerts 0).Annotations.runbook_url }}'
        text: |-
          {{- range $i, $_ := .Alerts.Firing }}{{ if lt $i 5 -}}
          • {{ printf "%.700s" .Annotations.description | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}
          {{ end }}{{ end }}
          {{- if gt (len .Alerts.Firing) 5 }}and {{ len (slice .Alerts.Firing 5) }} more
          {{ end }}
          {{- if and .Alerts.Firing .Alerts.Resolved }}{{ len .Alerts.Resolved }} resolved
          {{ end }}
          {{- with (index .Alerts 0).Annotations.runbook_url }}<{{ . }}|Runbook: {{ $.GroupLabels.alertname }}>{{ end }}
          {{- with (index .Alerts 0).Annotations.incident_url }} · <{{ . }}|Incident>{{ end }}

  # Until you fill this in, heartbeats go nowhere. The service should expect one a minute, and raise its alarm after
  # five minutes without: they stop two minutes after the collector does.
  - name: dead-mans-switch
    # webhook_configs:
    #   - url: https://switch.example.com/your-check
    #     send_resolved: false
