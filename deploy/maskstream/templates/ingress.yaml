{{- if .Values.ingress.enabled }}
{{- $values := .Values.ingress }}
{{- $hosts := dict "http" (required "An Ingress needs ingress.host." $values.host) }}
{{- if $values.grpcHost }}
{{- $_ := required "gRPC through an Ingress needs ingress.tlsSecret." $values.tlsSecret }}
{{- $_ := set $hosts "grpc" $values.grpcHost }}
{{- end }}
{{- range $port, $host := $hosts }}
{{- /* Records must flow as they are made, and the frontend itself checks an upload's key and size before reading it. */}}
{{- $nginx := dict
  "backend-protocol" (upper $port)
  "proxy-buffering" "off"
  "proxy-request-buffering" "off"
  "proxy-body-size" "0"
  "proxy-read-timeout" "3600"
  "proxy-send-timeout" "3600" }}
{{- $annotations := deepCopy (eq $port "grpc" | ternary $values.grpcAnnotations $values.annotations) }}
{{- range $name, $value := $nginx }}
{{- $_ := merge $annotations (dict (print "nginx.ingress.kubernetes.io/" $name) $value) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "maskstream.metadata" (list $ $port) | nindent 2 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
spec:
  ingressClassName: {{ $values.className }}
  {{- with $values.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "maskstream.name" $ }}-frontend
                port: {name: {{ $port }}}
{{- end }}
{{- end }}
