{{- if .Values.autoscaling.enabled -}}
{{- $values := .Values.autoscaling -}}
{{- $name := include "maskstream.name" . -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "maskstream.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-worker}
  minReplicaCount: {{ $values.minReplicas }}
  maxReplicaCount: {{ $values.maxReplicas }}
  pollingInterval: 5
  cooldownPeriod: {{ $values.cooldownSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: {{ $values.cooldownSeconds }}}
  triggers:
    # Naming the consumer group would make KEDA ignore streamLength and count pending entries, which cannot wake
    # workers from zero.
    - type: redis-streams
      metadata:
        stream: maskstream:queue
        streamLength: {{ $values.sessionsPerWorker | quote }}
        {{- if .Values.redis.bundled.enabled }}
        address: {{ $name }}-redis.{{ .Release.Namespace }}.svc:6379
        {{- else }}
        {{- range $key, $value := .Values.redis.external.trigger }}
        {{ $key }}: {{ quote $value }}
        {{- end }}
        {{- end }}
      authenticationRef: {name: {{ $name }}-redis}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "maskstream.metadata" (list . "redis") | nindent 2 }}
spec:
  secretTargetRef:
    - {parameter: password, name: {{ include "maskstream.redisSecret" . }}, key: password}
    {{- if not .Values.redis.bundled.enabled }}
    - {parameter: address, name: {{ include "maskstream.redisSecret" . }}, key: address}
    {{- end }}
{{- end }}
