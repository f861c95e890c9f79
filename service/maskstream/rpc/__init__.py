"""The gRPC frontend. `messages` needs only protobuf and pydantic, so the client shares it."""
