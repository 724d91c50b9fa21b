apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "weir.metadata" (list . "" dict) | nindent 2 }}
data:
  weir.conf: |
    {{- include "weir.config" . | nindent 4 }}
