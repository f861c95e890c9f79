{{- if .Values.redis.bundled.enabled -}}
{{- $redis := list . "redis" -}}
{{- $values := .Values.redis.bundled -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "maskstream.metadata" $redis | nindent 2 }}
spec:
  serviceName: {{ include "maskstream.name" . }}-redis
  replicas: 1
  selector:
    matchLabels:
      {{- include "maskstream.selector" $redis | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "maskstream.selector" $redis | nindent 8 }}
    spec:
      {{- include "maskstream.pod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ $values.image }}
          {{- include "maskstream.container" . | nindent 10 }}
          command: [redis-server]
          args:
            [--port, "6379", --dir, /data, --requirepass, $(REDISCLI_AUTH), --appendonly, "yes", --save, "",
             --maxmemory, {{ $values.maxmemory }}, --maxmemory-policy, noeviction]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: {{ include "maskstream.redisSecret" . }}, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          # Redis listens while it replays its log, and refuses commands until it is done.
          readinessProbe:
            exec: {command: [redis-cli, -e, -p, "6379", ping]}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            tcpSocket: {port: redis}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storageClassName }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ $values.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "maskstream.metadata" $redis | nindent 2 }}
spec:
  selector:
    {{- include "maskstream.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
