# actorscope's alerts for the production profile, for Prometheus 2.42 or later.
# Written by `actorscope bundle`. To change a threshold, set it under `alerts` in the settings and run that again.
groups:
  - name: actorscope
    interval: 5s
    rules:

      # A cycle of waits ends only by a timeout. The hold lets the short ones do so.
      - alert: ActorDeadlock
        expr: |-
          max without (cause, message_type, waiting_on, root) (nexus_actor_stall_info{cause="deadlock"} == 1)
        for: 10s
        keep_firing_for: 3m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.actor_type }}/{{ $labels.pid }} is deadlocked
          description: >-
            {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, has been deadlocked for 10s or more.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/ActorDeadlock"

      # The collector times the stall itself, so the threshold is the hold, and no scrape interval adds to it.
      - alert: MailboxStalled
        expr: |-
          nexus_actor_mailbox_stalled_seconds >= 30
        keep_firing_for: 3m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.actor_type }}/{{ $labels.pid }} has taken no message for {{ $value | humanizeDuration }}{{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ if eq (label "cause" $stall) "waiting_on_actor" }}, held up by {{ label "root" $stall }}{{ end }}{{ end }}
          description: >-
            {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, has had messages waiting for {{ $value | humanizeDuration }} and has taken none.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/MailboxStalled"

      # It finds a hang while nothing is queued behind it. Once something is, MailboxStalled pages.
      - alert: HandlerStuck
        expr: |-
          nexus_actor_handler_running_seconds >= 60
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.actor_type }}/{{ $labels.pid }} has been in one message for {{ $value | humanizeDuration }}
          description: >-
            {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, has been handling one message for {{ $value | humanizeDuration }}.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/HandlerStuck"

      # A restart suspends a mailbox for a moment. Seconds mean a long backoff, or a resume that never came.
      - alert: MailboxSuspended
        expr: |-
          nexus_actor_mailbox_suspension_state == 1
        for: 5s
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.actor_type }}/{{ $labels.pid }} is suspended
          description: >-
            {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, has been suspended for 5s or more, by its supervisor or by a call of suspend.
            It takes no user message meanwhile.
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/MailboxSuspended"

      # The hold lets a burst drain. A queue that swings about its threshold stays one alert.
      - alert: MailboxBacklog
        expr: |-
          max without (queue_kind) (nexus_actor_mailbox_queue_length{queue_kind="user"}) > 1024
        for: 30s
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.actor_type }}/{{ $labels.pid }} has {{ printf "%.0f" $value }} messages waiting
          description: >-
            {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, has {{ printf "%.0f" $value }} messages waiting, and has had over 1024 for 30s.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/MailboxBacklog"
      - alert: MailboxBacklog
        expr: |-
          max without (queue_kind) (nexus_actor_mailbox_queue_length{queue_kind="user"}) > 4096
        for: 30s
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.actor_type }}/{{ $labels.pid }} has {{ printf "%.0f" $value }} messages waiting
          description: >-
            {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, has {{ printf "%.0f" $value }} messages waiting, and has had over 4096 for 30s.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/MailboxBacklog"

      # These suit actors that compute. Raise them for a type that waits on I/O, or turn it off.
      - alert: MailboxDwellHigh
        expr: |-
          max without (queue_kind, percentile) (nexus_actor_mailbox_queue_dwell_percentile_seconds{queue_kind="user", percentile="p95"}) > 0.005
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            Messages wait {{ $value | humanizeDuration }} for {{ $labels.actor_type }}/{{ $labels.pid }}
          description: >-
            The p95 wait in the mailbox of {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, is {{ $value | humanizeDuration }}, and has been over 5ms for 5m.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/MailboxDwellHigh"
      - alert: MailboxDwellHigh
        expr: |-
          max without (queue_kind, percentile) (nexus_actor_mailbox_queue_dwell_percentile_seconds{queue_kind="user", percentile="p95"}) > 0.02
        for: 3m
        keep_firing_for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            Messages wait {{ $value | humanizeDuration }} for {{ $labels.actor_type }}/{{ $labels.pid }}
          description: >-
            The p95 wait in the mailbox of {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, is {{ $value | humanizeDuration }}, and has been over 20ms for 3m.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/MailboxDwellHigh"

      # A bound is there to be reached in a burst. Minutes at it mean that senders are being held or refused.
      - alert: MailboxNearlyFull
        expr: |-
          max without (queue_kind) (nexus_actor_mailbox_queue_length{queue_kind="user"})
          / (nexus_actor_mailbox_capacity > 1) >= 0.9
        for: 2m
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            The mailbox of {{ $labels.actor_type }}/{{ $labels.pid }} is {{ $value | humanizePercentage }} full
          description: >-
            The mailbox of {{ $labels.actor_type }}/{{ $labels.pid }}, in {{ $labels.actor_system }} on {{ $labels.process }}, is {{ $value | humanizePercentage }} full, and has been at 90% or more for 2m.
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}
            {{- if eq (label "cause" $stall) "handler" }}Its handler for {{ label "message_type" $stall }} has not returned.{{ end }}
            {{- if eq (label "cause" $stall) "waiting_on_actor" }}It is waiting on {{ label "waiting_on" $stall }}, and the chain ends at {{ label "root" $stall }}.{{ end }}
            {{- if eq (label "cause" $stall) "deadlock" }}It is waiting on {{ label "waiting_on" $stall }}, in a cycle that leads back to itself.{{ end }}
            {{- if eq (label "cause" $stall) "suspended" }}Its mailbox is suspended.{{ end }}
            {{- if eq (label "cause" $stall) "not_scheduled" }}It is ready to run, but no worker has run it.{{ end }}
            {{- if eq (label "cause" $stall) "unknown" }}Its consumer has stopped receiving, and reports no handler.{{ end }}
            {{- else }}It is not stalled, so it is slow or is sent too much.{{ end }}
          cause: >-
            {{ with printf "nexus_actor_stall_info{actor_system=%q,process=%q,actor_type=%q,pid=%q} == 1"
            $labels.actor_system $labels.process $labels.actor_type $labels.pid | query }}{{ $stall := first . }}{{ label "cause" $stall }}{{ end }}
          runbook_url: "http://127.0.0.1:9464/runbooks/MailboxNearlyFull"

      # An actor that stops may leave a few messages behind. A send to a stopped actor is not counted.
      - alert: MessagesDropped
        expr: |-
          sum without (reason) (
            (
            # The process is younger than the window, or the type is, so all of the count is recent.
            nexus_actor_mailbox_dropped_total and ignoring (actor_type, reason) nexus_actor_process_start_time_seconds > time() - 300
            or (nexus_actor_mailbox_dropped_total unless last_over_time(nexus_actor_mailbox_dropped_total[1h] offset 5m))
              and ignoring (actor_type, reason) nexus_actor_process_start_time_seconds offset 5m
            # The rise across an outage, divided by the number of windows that it took.
            or (nexus_actor_mailbox_dropped_total - (
                last_over_time(nexus_actor_mailbox_dropped_total[1h] offset 5m)
                unless ignoring (actor_type, reason) nexus_actor_process_start_time_seconds > last_over_time(nexus_actor_process_last_seen_time_seconds[1h] offset 5m)
              ) or nexus_actor_mailbox_dropped_total)
              / ignoring (actor_type, reason) group_left () ceil((time() - last_over_time(nexus_actor_process_last_seen_time_seconds[1h] offset 5m)) / 300)
              > (nexus_actor_mailbox_dropped_total - min_over_time(nexus_actor_mailbox_dropped_total[5m]))
            or (nexus_actor_mailbox_dropped_total - min_over_time(nexus_actor_mailbox_dropped_total[5m]))
          )
            or (
            # The process is younger than the window, or the type is, so all of the count is recent.
            nexus_actor_mailbox_rejected_total{reason=~"full|timeout"} and ignoring (actor_type, reason) nexus_actor_process_start_time_seconds > time() - 300
            or (nexus_actor_mailbox_rejected_total{reason=~"full|timeout"} unless last_over_time(nexus_actor_mailbox_rejected_total{reason=~"full|timeout"}[1h] offset 5m))
              and ignoring (actor_type, reason) nexus_actor_process_start_time_seconds offset 5m
            # The rise across an outage, divided by the number of windows that it took.
            or (nexus_actor_mailbox_rejected_total{reason=~"full|timeout"} - (
                last_over_time(nexus_actor_mailbox_rejected_total{reason=~"full|timeout"}[1h] offset 5m)
                unless ignoring (actor_type, reason) nexus_actor_process_start_time_seconds > last_over_time(nexus_actor_process_last_seen_time_seconds[1h] offset 5m)
              ) or nexus_actor_mailbox_rejected_total{reason=~"full|timeout"})
              / ignoring (actor_type, reason) group_left () ceil((time() - last_over_time(nexus_actor_process_last_seen_time_seconds[1h] offset 5m)) / 300)
              > (nexus_actor_mailbox_rejected_total{reason=~"full|timeout"} - min_over_time(nexus_actor_mailbox_rejected_total{reason=~"full|timeout"}[5m]))
            or (nexus_actor_mailbox_rejected_total{reason=~"full|timeout"} - min_over_time(nexus_actor_mailbox_rejected_total{reason=~"full|timeout"}[5m]))
          )
          ) > 10
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.actor_type }} lost {{ printf "%.0f" $value }} messages in 5m
          description: >-
            Actors of type {{ $labels.actor_type }}, in {{ $labels.actor_system }} on {{ $labels.process }}, lost {{ printf "%.0f" $value }} messages in the last 5m: a full mailbox evicted or refused them, or their actor stopped first.
          runbook_url: "http://127.0.0.1:9464/runbooks/MessagesDropped"

      # A restart now and then is supervision at work. A loop that backs off to 30 s still makes ten.
      - alert: ActorRestartLoop
        expr: |-
          (
            # The process is younger than the window, or the type is, so all of the count is recent.
            nexus_actor_restarts_total and ignoring (actor_type) nexus_actor_process_start_time_seconds > time() - 300
            or (nexus_actor_restarts_total unless last_over_time(nexus_actor_restarts_total[1h] offset 5m))
              and ignoring (actor_type) nexus_actor_process_start_time_seconds offset 5m
            # The rise across an outage, divided by the number of windows that it took.
            or (nexus_actor_restarts_total - (
                last_over_time(nexus_actor_restarts_total[1h] offset 5m)
                unless ignoring (actor_type) nexus_actor_process_start_time_seconds > last_over_time(nexus_actor_process_last_seen_time_seconds[1h] offset 5m)
              ) or nexus_actor_restarts_total)
              / ignoring (actor_type) group_left () ceil((time() - last_over_time(nexus_actor_process_last_seen_time_seconds[1h] offset 5m)) / 300)
              > (nexus_actor_restarts_total - min_over_time(nexus_actor_restarts_total[5m]))
            or (nexus_actor_restarts_total - min_over_time(nexus_actor_restarts_total[5m]))
          ) > 5
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.actor_type }} restarted {{ printf "%.0f" $value }} times in 5m
          description: >-
            Actors of type {{ $labels.actor_type }}, in {{ $labels.actor_system }} on {{ $labels.process }}, failed and were restarted {{ printf "%.0f" $value }} times in the last 5m.
          runbook_url: "http://127.0.0.1:9464/runbooks/ActorRestartLoop"

      # An unhandled SIGTERM looks like a crash, so one death never pages, and warns only if nothing replaces it.
      - alert: ActorProcessLost
        expr: |-
          nexus_actor_process_up == 0
        for: 1m
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.actor_system }} on {{ $labels.process }} is gone
          description: >-
            {{ $labels.actor_system }} on {{ $labels.process }} died without a clean exit, and no successor has started for 1m.
          runbook_url: "http://127.0.0.1:9464/runbooks/ActorProcessLost"
      - alert: ActorProcessLost
        expr: |-
          max without (nth) (
            (nexus_actor_process_crashes_total - min_over_time(nexus_actor_process_crashes_total[15m]))
            or label_replace(count without (nth) (nexus_actor_process_crash_time_seconds > time() - 900), "nth", "all", "", "")
          ) > 2
        keep_firing_for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.actor_system }} on {{ $labels.process }} died {{ printf "%.0f" $value }} times in 15m
          description: >-
            {{ $labels.actor_system }} on {{ $labels.process }} died without a clean exit {{ printf "%.0f" $value }} times in the last 15m, losing what was queued each time.
          runbook_url: "http://127.0.0.1:9464/runbooks/ActorProcessLost"

      # The app is not harmed, so it can wait. The hold is longer than the window, so one burst is not enough.
      - alert: TelemetryDegraded
        expr: |-
          (
            label_replace(nexus_actor_untracked_mailboxes, "reason", "untracked_mailboxes", "", "")
            or label_replace((nexus_actor_samples_lost_total - min_over_time(nexus_actor_samples_lost_total[2m])), "reason", "samples_lost", "", "")
            or label_replace(actorscope_collector_series_limited_processes, "reason", "series_limited", "", "")
            or label_replace(actorscope_collector_unreadable_segments, "reason", "unreadable_segments", "", "")
          ) > 0
        for: 5m
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            actorscope cannot see all of {{ if $labels.process }}{{ $labels.actor_system }} on {{ $labels.process }}{{ else }}the apps at {{ $labels.instance }}{{ end }}: {{ $labels.reason }}
          description: >-
            For 5m, part of {{ if $labels.process }}{{ $labels.actor_system }} on {{ $labels.process }}{{ else }}the apps at {{ $labels.instance }}{{ end }} has gone unmeasured, so other alerts may be missed.
            The reason is {{ $labels.reason }}, which counts {{ printf "%.0f" $value }}.
          runbook_url: "http://127.0.0.1:9464/runbooks/TelemetryDegraded"

      # The app is not harmed, but no other alert can fire. The hold outlasts a restart of the collector.
      - alert: CollectorDown
        expr: |-
          (up == 0 and on (job, instance) last_over_time(actorscope_collector_polls_total[1d]))
          or (
            last_over_time(nexus_actor_process_watched[1h]) == 1
            # It is still heard from. The OpenTelemetry Collector's Prometheus exporter repeats old values.
            unless (last_over_time(nexus_actor_process_watched[1m])
              unless last_over_time(nexus_actor_process_last_seen_time_seconds[1m]) < time() - 60)
            # It has an `up` of its own, and not just that of an exporter on the way.
            unless on (job, instance, exported_job, exported_instance) last_over_time(up[1h])
            # A successor has started since, with other labels, as after a deploy.
            unless last_over_time(nexus_actor_process_last_seen_time_seconds[1h])
              < on (actor_system, process) group_left () max by (actor_system, process) (last_over_time(nexus_actor_process_start_time_seconds[1h]))
            # The same process has been seen since with other labels, as through an exporter that was replaced.
            unless (last_over_time(nexus_actor_process_last_seen_time_seconds[1h])
                and last_over_time(nexus_actor_process_start_time_seconds[1h]) == on (actor_system, process) group_left () max by (actor_system, process) (last_over_time(nexus_actor_process_start_time_seconds[1h])))
              < on (actor_system, process) group_left () max by (actor_system, process) (last_over_time(nexus_actor_process_last_seen_time_seconds[1h])
                and last_over_time(nexus_actor_process_start_time_seconds[1h]) == on (actor_system, process) group_left () max by (actor_system, process) (last_over_time(nexus_actor_process_start_time_seconds[1h])))
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            The collector of {{ if $labels.process }}{{ $labels.actor_system }} on {{ $labels.process }}{{ else }}the apps at {{ $labels.instance }}{{ end }} is down
          description: >-
            The collector of {{ if $labels.process }}{{ $labels.actor_system }} on {{ $labels.process }}{{ else }}the apps at {{ $labels.instance }}{{ end }} has not been heard from for 2m or more.
            Until it is back, no actor of it can page.
          runbook_url: "http://127.0.0.1:9464/runbooks/CollectorDown"
