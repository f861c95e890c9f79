"""Logs as one JSON object a line on standard error. What is passed as `extra`, such as `session`, becomes a field."""

import json
import logging
from datetime import UTC, datetime
from urllib.parse import parse_qs, unquote, urlsplit

from maskstream.settings import Settings

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._secrets = sorted(_secrets(settings), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact(record.getMessage()),
        }
        line |= {name: value for name, value in vars(record).items() if name not in _BUILT_IN and value is not None}
        if record.exc_info:
            line["exception"] = self._redact(self.formatException(record.exc_info))
        return json.dumps(line, default=str)

    def _redact(self, text: str) -> str:
        """We log no secret ourselves, but a library's message may quote one."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def configure_logs(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(settings))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("maskstream", "maskstream_core"):
        logging.getLogger(package).setLevel(settings.log_level.upper())


def _secrets(settings: Settings) -> set[str]:
    found = {key.get_secret_value() for key in settings.api_keys}
    if settings.redis_url:
        url = urlsplit(settings.redis_url.get_secret_value())
        password = url.password or ""
        found |= {password, unquote(password), *parse_qs(url.query).get("password", ())}
    return found - {""}
