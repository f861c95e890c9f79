# Each frontend reports the whole store, hence max and min. `namespace` keeps installations apart, and may be absent.
groups:
  - name: maskstream
    rules:
      - alert: MaskstreamAbsent
        expr: absent(maskstream_store_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process answers Prometheus. Callers probably cannot reach the service either.
      - alert: MaskstreamStoreDown
        expr: max by (namespace) (maskstream_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No frontend is up, or none reaches Redis. Streams are paused, and clients give up after two minutes.
      - alert: MaskstreamNoWorker
        expr: max by (namespace) (maskstream_workers) == 0 and max by (namespace) (maskstream_queue_length) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: There is work and no worker. Look at scheduling, and at the model download in the workers' logs.
      - alert: MaskstreamQueueOld
        expr: max by (namespace) (maskstream_queue_age_seconds) > 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Sessions wait over two minutes for a worker. Add workers.
      - alert: MaskstreamWorkersSaturated
        expr: histogram_quantile(0.95, sum by (namespace, le) (rate(maskstream_turn_wait_seconds_bucket[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Sessions wait over two seconds for each turn on their worker, so live streams lag. Add workers.
      - alert: MaskstreamRefusingSessions
        expr: sum by (namespace) (rate(maskstream_requests_total{code="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The service is full and answers 429. Add workers, or raise the limit that the answer names.
      - alert: MaskstreamServerErrors
        expr: |
          sum by (namespace) (rate(maskstream_requests_total{code=~"internal|no_worker|session_lost"}[5m]))
            / sum by (namespace) (rate(maskstream_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 2% of requests fail through no fault of the caller.
      - alert: MaskstreamModelFailing
        expr: sum by (namespace) (increase(maskstream_session_errors_total{code=~"model_failed|internal"}[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Sessions are failing inside the workers. Their logs have the session ids and the tracebacks.
      - alert: MaskstreamWorkersDying
        expr: sum by (namespace) (changes(maskstream_takeovers_total[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Workers keep falling silent without handing over. Look for kills for lack of memory.
