global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: maskstream
    # Docker's DNS gives one address for each replica.
    dns_sd_configs:
      - {names: [frontend], type: A, port: 8000}
      - {names: [workers], type: A, port: 9100}
