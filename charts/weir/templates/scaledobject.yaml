{{- if .Values.autoscaling.enabled }}
{{- $query := printf "max(json_streams_desired_instances_ratio{service_namespace=%q})" (toString .Values.namespace) }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "weir.metadata" (list . "" dict) | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: {{ include "weir.name" . }} }
  {{- with .Values.autoscaling }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: { stabilizationWindowSeconds: {{ .scaleDownDelaySeconds }} }
  triggers:
    # The gauge is a number of pods, so each pod's share of it is one.
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "set autoscaling.prometheusUrl to the address of Prometheus" .prometheusUrl | quote }}
        query: {{ .query | default $query | quote }}
        threshold: "1"
        # While no leader reports, the number of pods stays as it is.
        ignoreNullValues: "false"
  {{- end }}
{{- end }}
