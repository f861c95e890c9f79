"""The Python client. Files go over HTTP and live frames over gRPC; both resume by themselves."""

from maskstream.client.asynchronous import AsyncClient
from maskstream.client.blocking import Client
from maskstream.client.detections import to_detections

__all__ = ["AsyncClient", "Client", "to_detections"]
