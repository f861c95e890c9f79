"""Every setting. Each is also the environment variable `MASKSTREAM_<NAME>`."""

from dataclasses import fields
from typing import Annotated, Literal

from pydantic import BeforeValidator, ByteSize, Field, FilePath, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from maskstream.errors import LimitError
from maskstream_core.config import ModelConfig

MIB = 2**20
DAY = 86_400


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MASKSTREAM_", env_ignore_empty=True, hide_input_in_errors=True)

    # Listening
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    http_port: int = Field(default=8000, ge=0, le=65535, description="The HTTP port.")
    grpc_port: int = Field(default=50051, ge=0, le=65535, description="The gRPC port.")
    metrics_port: int | None = Field(
        default=None, ge=0, le=65535, description="The port for a worker's metrics and health."
    )
    api_keys: Annotated[list[SecretStr], NoDecode] = Field(
        default=[], description="Comma-separated keys, one of which callers must send."
    )
    allow_no_keys: bool = Field(
        default=False, description="Listen beyond loopback without keys, open to all who can connect."
    )
    allowed_hosts: Annotated[list[str], NoDecode] = Field(
        default=[], description="Comma-separated public host names under which a service without keys is reached."
    )
    tls_cert: FilePath | None = Field(default=None, description="A PEM certificate chain, for both HTTP and gRPC.")
    tls_key: FilePath | None = Field(default=None, description="Its PEM private key.")
    drain_timeout: float = Field(default=20, ge=0, description="Seconds that requests get to finish after SIGTERM.")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = Field(
        default="info", description="`debug` also logs each probe and each live frame's request."
    )
    redis_url: SecretStr | None = Field(
        default=None,
        description="`redis://` or `rediss://`, with any password. Without it, sessions end with the process.",
    )

    # Models
    segmenter_model: str = Field(
        default=ModelConfig.segmenter_model, description="The detector: a hub name or a folder."
    )
    mask_model: str = Field(default=ModelConfig.mask_model, description="The mask model: a hub name or a folder.")
    appearance_model: str = Field(
        default=ModelConfig.appearance_model, description="The picture and text model: a hub name or a folder."
    )
    grounding_model: str = Field(
        default=ModelConfig.grounding_model, description="Finds things outside the classes: an OWL-ViT name or folder."
    )
    text_model: str = Field(default=ModelConfig.text_model, description="MTCM's text encoder: a hub name or a folder.")
    head_model: str = Field(
        default="", description="A folder with a tracking head and scorers to use instead of those shipped."
    )
    tracker: Literal["learned", "paper"] = Field(
        default=ModelConfig.tracker,
        description="`paper` is MiNQVIS as printed, for a segmenter trained with its losses.",
    )
    selector_model: str = Field(default="", description="A folder with MTCM weights to use instead of those shipped.")
    device: str = Field(
        default=ModelConfig.device, description="`cpu`, `cuda`, `cuda:N`, or `auto` for CUDA if there is one."
    )
    runtime: Literal["auto", "torch"] = Field(
        default=ModelConfig.runtime,
        description="`auto` compiles the models for the device; `torch` runs them as written.",
    )

    # Limits on one request
    max_upload_bytes: ByteSize = Field(default=ByteSize(1024 * MIB), gt=0, description="The largest video file.")
    max_frame_bytes: ByteSize = Field(default=ByteSize(128 * MIB), gt=0, description="The largest live frame.")
    max_pixels: int = Field(default=8192 * 4320, gt=0, description="The most pixels in a frame.")
    max_frames: int = Field(default=1_000_000, gt=0, description="The most frames in a video file.")
    max_objects: int = Field(
        default=100, gt=0, description="The most objects with a mask on one frame. Reaching it is reported."
    )
    max_expressions: int = Field(default=32, gt=0, description="The most sentences that apply at once.")
    max_expression_length: int = Field(default=300, gt=0, description="The most characters in a sentence.")
    max_prompts: int = Field(default=256, gt=0, description="The most prompts in a session.")
    max_retention: float = Field(
        default=7 * DAY, ge=1, description="The longest `retention` that a caller may ask for."
    )

    # Limits on the whole service
    max_sessions: int = Field(default=2000, gt=0, description="The most unfinished sessions.")
    max_sessions_per_key: int = Field(default=1000, gt=0, description="The most unfinished sessions of one key.")
    max_queued_bytes: ByteSize = Field(
        default=ByteSize(4096 * MIB), gt=0, description="The most bytes of videos and frames that await their results."
    )

    # Sessions
    retention: float = Field(
        default=DAY, ge=1, description="Seconds for which results are kept, unless the caller says."
    )
    idle_timeout: float = Field(
        default=3600, ge=1, description="Seconds after which an open session with no input is erased."
    )
    live_window: int = Field(default=1500, ge=32, description="How many recent frames' records a live session keeps.")
    stall_timeout: float = Field(default=60, gt=0, description="Seconds for which an upload may send nothing.")
    worker_timeout: float = Field(default=30, gt=0, description="Seconds for which a request waits for a worker.")
    lease: float = Field(
        default=5, ge=0.2, description="Seconds of silence after which a worker's sessions go to others."
    )
    hang_timeout: float = Field(
        default=120, gt=0, description="Seconds in one model call after which a worker gives up."
    )

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: object) -> object:
        if not isinstance(keys, str):
            return keys
        found = [key.strip() for key in keys.split(",") if key.strip()]
        if not found:
            raise ValueError("holds no key; unset it to run without keys")
        return found

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    def check(self, limit: str, amount: float, things: str) -> None:
        """Refuse an amount past the setting that `limit` names."""
        most = getattr(self, limit)
        if amount > most:
            raise LimitError(f"Over the limit of {int(most):,} {things} ({limit}).", limit=limit)

    def models(self) -> ModelConfig:
        return ModelConfig(**{field.name: getattr(self, field.name) for field in fields(ModelConfig)})
