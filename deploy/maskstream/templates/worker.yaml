{{- $worker := list . "worker" -}}
{{- $gpu := .Values.worker.gpu -}}
{{- $resources := deepCopy .Values.worker.resources -}}
{{- $tolerations := .Values.worker.tolerations -}}
{{- if $gpu.enabled -}}
{{- $resources = merge $resources (dict "requests" (dict $gpu.resource 1) "limits" (dict $gpu.resource 1)) -}}
{{- $tolerations = append $tolerations (dict "key" $gpu.resource "operator" "Exists" "effect" "NoSchedule") -}}
{{- end -}}
{{- $image := include "maskstream.image" (list . ($gpu.enabled | ternary "worker-cuda" "worker-cpu")) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "maskstream.metadata" $worker | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  # A worker is stopped only when its replacement has loaded the models and can take its sessions.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  progressDeadlineSeconds: {{ add .Values.worker.startupSeconds 600 }}
  selector:
    matchLabels:
      {{- include "maskstream.selector" $worker | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "maskstream.selector" $worker | nindent 8 }}
    spec:
      {{- include "maskstream.pod" . | nindent 6 }}
      # On SIGTERM a worker commits the steps in hand and gives its sessions back to the queue.
      terminationGracePeriodSeconds: 60
      nodeSelector: {{ toJson .Values.worker.nodeSelector }}
      tolerations: {{ toJson $tolerations }}
      {{- if and $gpu.enabled $gpu.runtimeClassName }}
      runtimeClassName: {{ $gpu.runtimeClassName }}
      {{- end }}
      containers:
        - name: worker
          image: {{ .Values.worker.image | default $image }}
          {{- include "maskstream.container" . | nindent 10 }}
          args: [worker, --host, 0.0.0.0, --metrics-port, "9100"]
          env:
            {{- include "maskstream.env" . | nindent 12 }}
            # The networks would otherwise take a thread for each of the node's cores.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: http, containerPort: 9100}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: {{ div .Values.worker.startupSeconds 5 }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            - {name: cache, mountPath: /cache}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: cache
          {{- with .Values.worker.cache.existingClaim }}
          persistentVolumeClaim: {claimName: {{ . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
---
# Nothing calls a worker; this Service lets Prometheus find them.
apiVersion: v1
kind: Service
metadata:
  {{- include "maskstream.metadata" $worker | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "maskstream.selector" $worker | nindent 4 }}
  ports:
    - {name: http, port: 9100, targetPort: http}
