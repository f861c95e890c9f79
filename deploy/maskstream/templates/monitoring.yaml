{{- $values := .Values.monitoring }}
{{- if $values.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "maskstream.metadata" (list . "metrics") | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "maskstream.release" . | nindent 6 }}
  # The dashboard and the alerts look for job="maskstream".
  jobLabel: app.kubernetes.io/name
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
{{- end }}
{{- if $values.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "maskstream.metadata" (list . "alerts") | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if $values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "maskstream.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  maskstream.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
