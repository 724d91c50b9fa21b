{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "weir.metadata" (list . "-dashboards" .Values.dashboards.labels) | nindent 2 }}
data:
  {{- range $path, $content := .Files.Glob "dashboards/*.json" }}
  weir-{{ base $path }}: {{ $content | toString | toJson }}
  {{- end }}
{{- end }}
