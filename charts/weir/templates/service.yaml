# It is headless, since each pod has a console and metrics of its own.
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" (list . "" dict) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "weir.selector" . | nindent 4 }}
  ports:
    - { name: admin, port: {{ .Values.admin.port }}, targetPort: admin }
