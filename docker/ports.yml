# Compose has no conditions, so docker-compose.yml extends one of these by whether MASKSTREAM_API_KEYS is set.
services:
  frontend:
    environment:
      # Inside its container the frontend must listen on every address.
      MASKSTREAM_ALLOW_NO_KEYS: "true"
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:50051:50051"]

  frontend-with-keys:
    environment:
      MASKSTREAM_API_KEYS: ${MASKSTREAM_API_KEYS:-}
    ports: ["8000:8000", "50051:50051"]
