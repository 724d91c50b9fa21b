apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "weir.metadata" (list . "" dict) | nindent 2 }}
spec:
  serviceName: {{ include "weir.name" . }}
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # New pods join together, so that state moves once. An update still takes one pod at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- include "weir.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "weir.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "weir.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- range $field, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "serviceAccountName" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownGraceSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise every mount makes the state's folders group-writable, and weir then empties them.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: weir
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/weir/config/weir.conf]
          env:
            - name: INSTANCE
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- with .Values.kafka.secret }}
            {{- include "weir.secretVariable" (list "KAFKA_USERNAME" . "username" true) | nindent 12 }}
            {{- include "weir.secretVariable" (list "KAFKA_PASSWORD" . "password" true) | nindent 12 }}
            {{- end }}
            {{- with .Values.otlp.secret }}
            {{- include "weir.secretVariable" (list "OTEL_EXPORTER_OTLP_HEADERS" . "headers" true) | nindent 12 }}
            {{- end }}
            {{- with .Values.admin.secret }}
            {{- include "weir.secretVariable" (list "ADMIN_TOKEN" . "token" false) | nindent 12 }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: admin, containerPort: {{ .Values.admin.port }} }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/weir }
            - { name: config, mountPath: /etc/weir/config, readOnly: true }
            {{- range $name, $values := pick .Values "kafka" "otlp" }}
            {{- if $values.secret }}
            - { name: {{ $name }}, mountPath: /etc/weir/{{ $name }}, readOnly: true }
            {{- end }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "weir.name" . }} }
        {{- range $name, $values := pick .Values "kafka" "otlp" }}
        {{- if $values.secret }}
        - name: {{ $name }}
          secret: { secretName: {{ $values.secret | quote }} }
        {{- end }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.storage.size | quote }} }
