{{/* Helpers that depend on the component take (list $ "frontend"). */}}

{{- define "maskstream.name" -}}
{{- $prefix := contains "maskstream" .Release.Name | ternary .Release.Name (print .Release.Name "-maskstream") -}}
{{- $prefix | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "maskstream.release" -}}
app.kubernetes.io/name: maskstream
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "maskstream.selector" -}}
{{ include "maskstream.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "maskstream.metadata" -}}
name: {{ include "maskstream.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "maskstream.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "maskstream.image" -}}
{{- $root := first . -}}
{{ $root.Values.image.prefix }}-{{ last . }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- end }}

{{- define "maskstream.redisSecret" -}}
{{- if .Values.redis.bundled.enabled -}}
{{ .Values.redis.bundled.existingSecret | default (print (include "maskstream.name" .) "-redis") }}
{{- else -}}
{{ required "Without the bundled Redis, set redis.external.existingSecret." .Values.redis.external.existingSecret }}
{{- end -}}
{{- end }}

{{- define "maskstream.keySecret" -}}
{{ .Values.auth.existingSecret | default (print (include "maskstream.name" .) "-auth") }}
{{- end }}

{{- define "maskstream.env" -}}
{{- if .Values.redis.bundled.enabled -}}
- name: REDIS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ include "maskstream.redisSecret" . }}, key: password}
- name: MASKSTREAM_REDIS_URL
  value: redis://:$(REDIS_PASSWORD)@{{ include "maskstream.name" . }}-redis:6379/0
{{- else -}}
- name: MASKSTREAM_REDIS_URL
  valueFrom:
    secretKeyRef: {name: {{ include "maskstream.redisSecret" . }}, key: url}
{{- end }}
{{- range $name, $value := .Values.env }}
- name: {{ $name }}
  {{- /* Helm holds numbers as floats, and `quote` alone would write a large one with an exponent. */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}

{{- define "maskstream.pod" -}}
automountServiceAccountToken: false
{{- /* Service links would add variables such as MASKSTREAM_REDIS_PORT among the settings. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "maskstream.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}
