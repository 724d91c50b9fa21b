{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "weir.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "weir.selector" . | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # Without this, weir's `instance` would become `exported_instance`.
      honorLabels: true
      {{- with .Values.admin.secret }}
      authorization:
        credentials: { name: {{ quote . }}, key: token }
      {{- end }}
      # A declared metric is its whole application's, and must stay one series when it moves to another pod.
      relabelings:
        - { action: labeldrop, regex: pod }
      metricRelabelings:
        - { action: replace, sourceLabels: [__name__], regex: app_.+, targetLabel: instance, replacement: "" }
{{- end }}
