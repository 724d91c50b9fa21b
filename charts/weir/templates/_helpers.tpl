{{/* A StatefulSet's pods get a label with its name and 11 more characters, and a label has at most 63. */}}
{{- define "weir.name" -}}
{{- contains "weir" .Release.Name | ternary .Release.Name (printf "%s-weir" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "weir.selector" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context, what to add to the name, and further labels. */}}
{{- define "weir.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "weir.name" $root }}{{ index . 1 }}
labels:
  {{- include "weir.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  {{- with index . 2 }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Takes a variable's name, a Secret's name, the key, and whether the Secret may lack it. */}}
{{- define "weir.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: { name: {{ index . 1 | quote }}, key: {{ index . 2 }}, optional: {{ index . 3 }} }
{{- end }}
