{{- $made := dict }}
{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}
{{- $_ := set $made "auth" "api-keys" }}
{{- end }}
{{- if and .Values.redis.bundled.enabled (not .Values.redis.bundled.existingSecret) }}
{{- $_ := set $made "redis" "password" }}
{{- end }}
{{- range $component, $key := $made }}
{{- $installed := lookup "v1" "Secret" $.Release.Namespace (print (include "maskstream.name" $) "-" $component) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "maskstream.metadata" (list $ $component) | nindent 2 }}
data:
  {{ $key }}: {{ dig "data" $key (randAlphaNum 40 | b64enc) $installed }}
{{- end }}
