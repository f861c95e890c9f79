{{- $frontend := list . "frontend" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "maskstream.metadata" $frontend | nindent 2 }}
spec:
  replicas: {{ .Values.frontend.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "maskstream.selector" $frontend | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "maskstream.selector" $frontend | nindent 8 }}
    spec:
      {{- include "maskstream.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      nodeSelector: {{ toJson .Values.frontend.nodeSelector }}
      tolerations: {{ toJson .Values.frontend.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "maskstream.selector" $frontend | nindent 14 }}
      containers:
        - name: frontend
          image: {{ include "maskstream.image" $frontend }}
          {{- include "maskstream.container" . | nindent 10 }}
          args: [frontend, --host, 0.0.0.0, --http-port, "8000", --grpc-port, "50051"]
          env:
            {{- if .Values.auth.enabled }}
            - name: MASKSTREAM_API_KEYS
              valueFrom:
                secretKeyRef: {name: {{ include "maskstream.keySecret" . }}, key: api-keys}
            {{- else }}
            - name: MASKSTREAM_ALLOW_NO_KEYS
              value: "true"
            {{- if .Values.ingress.enabled }}
            - name: MASKSTREAM_ALLOWED_HOSTS
              value: {{ list .Values.ingress.host .Values.ingress.grpcHost | compact | join "," | quote }}
            {{- end }}
            {{- end }}
            {{- if and .Values.autoscaling.enabled (not .Values.env.MASKSTREAM_WORKER_TIMEOUT) }}
            # The first request after a quiet spell waits for a worker to start.
            - name: MASKSTREAM_WORKER_TIMEOUT
              value: {{ quote .Values.worker.startupSeconds }}
            {{- end }}
            {{- include "maskstream.env" . | nindent 12 }}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 50051}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # Liveness does not ask Redis: restarting every pod would not end an outage.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Keep serving until the Service has forgotten this pod, so that clients reconnect to another.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson .Values.frontend.resources }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: {{ .Values.frontend.scratchSize }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "maskstream.metadata" $frontend | nindent 2 }}
spec:
  selector:
    {{- include "maskstream.selector" $frontend | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http, appProtocol: http}
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
