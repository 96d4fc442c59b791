# Prometheus rules. An engine is known by the two labels that the chart's PodMonitor gives its pods.
groups:
  - name: millrace
    rules:
      - alert: MillraceEngineDown
        expr: max by (namespace, app_kubernetes_io_instance) (millrace_engine_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway of {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} can read the engine from PostgreSQL and NATS.
          description: A gateway's /readyz and log name the one that fails.
      - alert: MillraceSlotsUnserved
        expr: min by (namespace, app_kubernetes_io_instance) (millrace_engine_unserved_slots) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} has {{ $value }} slots that no worker serves, so their runs stand still."
          description: millrace status shows each worker's problem.
      - alert: MillraceCommandsLagging
        expr: max by (namespace, app_kubernetes_io_instance) (millrace_worker_lag_seconds) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Commands wait {{ $value | humanizeDuration }} in {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }}.
          description: Add partitions if workers' CPU is near one core. If commits are slow, PostgreSQL is the limit.
      - alert: MillraceStartsRefused
        expr: sum by (namespace, app_kubernetes_io_instance) (rate(millrace_refused_commands_total{reason="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} refuses starts, as it is overloaded."
          description: Add partitions, or start fewer runs.
      - alert: MillraceWorkerRestarting
        expr: sum by (namespace, app_kubernetes_io_instance, pod) (increase(millrace_worker_failures_total[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.pod }} of {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} keeps dropping its state.
          description: Its log has the cause, after "Cannot serve for now".
      - alert: MillraceRunSetAside
        expr: sum by (namespace, app_kubernetes_io_instance) (increase(millrace_worker_set_aside_runs_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} paused a run that it could not decide."
          description: Find it with millrace list --status Paused, and resume or terminate it.
      - alert: MillraceRowUnreadable
        expr: sum by (namespace, app_kubernetes_io_instance, pod) (increase(millrace_worker_unreadable_rows_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The worker {{ $labels.pod }} of {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} cannot read a row that some runs wait for.
          description: Its log names the row, after "Left a row that cannot be read".
      - alert: MillraceRunsFailing
        expr: >-
          sum by (namespace, app_kubernetes_io_instance, workflow) (rate(millrace_runs_finished_total{status="Failed"}[10m]))
          / sum by (namespace, app_kubernetes_io_instance, workflow) (rate(millrace_runs_finished_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.workflow }} fail in {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }}."
          description: See millrace list --workflow {{ $labels.workflow }} --status Failed.
      - alert: MillraceTasksFailing
        expr: >-
          sum by (namespace, app_kubernetes_io_instance, service) (rate(millrace_task_failures_total[10m]))
          / sum by (namespace, app_kubernetes_io_instance, service) (rate(millrace_task_attempts_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts of {{ $labels.service }} fail in {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }}."
          description: millrace get shows the last error of a run that waits for it.
      - alert: MillraceQueueStalled
        expr: >-
          max by (namespace, app_kubernetes_io_instance, service) (millrace_service_oldest_message_seconds) > 300
          unless max by (namespace, app_kubernetes_io_instance, service) (millrace_service_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A task of {{ $labels.service }} has waited {{ $value | humanizeDuration }} in {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }}.
          description: millrace status shows whether the service has executors, and its limits.
      - alert: MillraceEventsUnpublished
        expr: sum by (namespace, app_kubernetes_io_instance) (rate(millrace_worker_event_failures_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} cannot publish lifecycle events."
          description: The log of the worker with slot 0 has the cause. NATS may lack room for the stream.
      - alert: MillraceClockSkewed
        expr: max by (namespace, app_kubernetes_io_instance, pod) (abs(millrace_worker_clock_skew_seconds)) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The clock of {{ $labels.pod }} in {{ $labels.namespace }}/{{ $labels.app_kubernetes_io_instance }} is {{ $value | humanizeDuration }} from the database's.
          description: Timers fire early or late by that much. Check the time service of both machines.
