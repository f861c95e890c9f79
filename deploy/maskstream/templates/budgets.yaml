{{- if .Values.disruptionBudgets.enabled }}
{{- range list "frontend" "worker" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "maskstream.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "maskstream.selector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
