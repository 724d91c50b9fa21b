{{/* weir's config file. A value is written as JSON, in which HOCON finds no syntax. */}}
{{- define "weir.config" -}}
namespace = {{ .Values.namespace | toString | toJson }}
{{- with .Values.environment }}
environment = {{ . | toString | toJson }}
{{- end }}
dataDirectory = "/var/lib/weir"
shutdownGrace = {{ .Values.shutdownGraceSeconds | int }}s

admin.listen = "0.0.0.0:{{ .Values.admin.port | int }}"
{{- if .Values.admin.secret }}
admin.token = ${ADMIN_TOKEN}
{{- end }}

{{ with .Values.kafka -}}
kafka.bootstrap.servers = {{ required "set kafka.bootstrapServers to Kafka's address" .bootstrapServers | toJson }}
# A pod is a static member of its groups, so it has the same partitions after a restart.
kafka.group.instance.id = ${?INSTANCE}
kafka.consumer.session.timeout.ms = {{ mul .sessionTimeoutSeconds 1000 }}
{{- with .securityProtocol }}
kafka.security.protocol = {{ toJson . }}
{{- end }}
{{- with .saslMechanism }}
kafka.sasl.mechanism = {{ toJson . }}
{{- end }}
{{- if .secret }}
kafka.sasl.username = ${?KAFKA_USERNAME}
kafka.sasl.password = ${?KAFKA_PASSWORD}
{{- end }}
{{- end }}
{{ with .Values.otlp.grpc }}
otlp.grpc = {{ toJson . }}
{{- end }}
{{- with .Values.otlp.http }}
otlp.http = {{ toJson . }}
{{- end }}
{{ .Values.config }}
{{- end }}
