# Example Prometheus rules. Every API process reports the same figures, hence the `max by`.
groups:
  - name: tailgauge-monitors
    rules:
      - alert: TailRiskOverLimit
        expr: max by (project, monitor, segment) (tailgauge_monitor_alert_open{type="risk_limit"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.monitor }} exceeds its tolerance more often than its limit allows"
      - alert: TailDrift
        expr: max by (project, monitor, segment) (tailgauge_monitor_alert_open{type="tail_drift"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "The tail of {{ $labels.monitor }} is worse than its baseline's"
      - alert: SevereDrift
        expr: max by (project, monitor, segment) (tailgauge_monitor_alert_severity{type="tail_drift"}) >= 2
        labels: { severity: critical }
        annotations:
          summary: "The errors of {{ $labels.monitor }} are at least twice its baseline's"
      - alert: ExtremeError
        expr: max by (project, monitor, segment) (tailgauge_monitor_alert_open{type="extreme_error"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.monitor }} has had an error beyond its extreme level"
      - alert: MonitorSilent
        expr: max by (project, monitor) (tailgauge_monitor_alert_open{type="silence"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.monitor }} has had no values for longer than its silence_seconds"
      - alert: MonitorStale
        expr: time() - max by (project, monitor) (tailgauge_monitor_last_push_timestamp_seconds) > 3 * 86400
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.monitor }} has had no values for three days"
      # Raise 10000 if a monitor's refit_every is larger.
      - alert: RefitsStalled
        expr: >
          max by (project, monitor, segment) (increase(tailgauge_monitor_values_total[30m])) > 10000
          and time() - max by (project, monitor, segment) (tailgauge_monitor_last_fit_timestamp_seconds) > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.monitor }} gets values but no refits; the workers may be down or busy"
