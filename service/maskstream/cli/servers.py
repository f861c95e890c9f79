"""`maskstream serve`, `frontend` and `worker`. A flag that is left out falls back on its setting."""

from typing import Annotated

from typer import Option

from maskstream.cli.flags import read_settings

Host = Annotated[str | None, Option(help="The address to listen on.", show_default="127.0.0.1")]
HttpPort = Annotated[int | None, Option(help="The HTTP port.", show_default="8000")]
GrpcPort = Annotated[int | None, Option(help="The gRPC port.", show_default="50051")]
RedisUrl = Annotated[
    str | None, Option(metavar="URL", help="Where sessions live. With a password, prefer MASKSTREAM_REDIS_URL.")
]
MetricsPort = Annotated[int | None, Option(help="Serve /metrics, /healthz and /readyz on this port.")]


def serve(
    host: Host = None, http_port: HttpPort = None, grpc_port: GrpcPort = None, redis_url: RedisUrl = None
) -> None:
    """Run the whole service: a frontend and one worker. Needs nothing else."""
    from maskstream import processes

    processes.serve(read_settings(host=host, http_port=http_port, grpc_port=grpc_port, redis_url=redis_url))


def frontend(
    host: Host = None, http_port: HttpPort = None, grpc_port: GrpcPort = None, redis_url: RedisUrl = None
) -> None:
    """Take requests and leave the work to workers. Needs Redis."""
    from maskstream import processes

    processes.frontend(read_settings(host=host, http_port=http_port, grpc_port=grpc_port, redis_url=redis_url))


def worker(redis_url: RedisUrl = None, metrics_port: MetricsPort = None, host: Host = None) -> None:
    """Run the models on the sessions that frontends take in. Needs Redis."""
    from maskstream import processes

    processes.worker(read_settings(host=host, metrics_port=metrics_port, redis_url=redis_url))
