{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "weir.metadata" (list . "" .Values.alerts.labels) | nindent 2 }}
spec:
  {{- .Files.Get "dashboards/alerts.yaml" | nindent 2 }}
{{- end }}
