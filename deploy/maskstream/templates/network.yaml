{{- if .Values.networkPolicy.enabled }}
{{- $values := .Values.networkPolicy }}
{{- $label := "kubernetes.io/metadata.name" }}
{{- $prometheus := dict "namespaceSelector" (dict "matchLabels" (dict $label $values.monitoringNamespace)) }}
{{- $keda := dict "namespaceSelector" (dict "matchLabels" (dict $label $values.kedaNamespace)) }}
{{- $siblings := dict "podSelector" (dict "matchLabels" (include "maskstream.release" . | fromYaml)) }}
{{- $peers := dict "frontend" (empty $values.callers | ternary list (append $values.callers $prometheus)) }}
{{- $_ := set $peers "worker" (list $prometheus) }}
{{- if .Values.redis.bundled.enabled }}
{{- $_ := set $peers "redis" (.Values.autoscaling.enabled | ternary (list $siblings $keda) (list $siblings)) }}
{{- end }}
{{- range $component, $from := $peers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "maskstream.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "maskstream.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson $from }}
{{- end }}
{{- end }}
