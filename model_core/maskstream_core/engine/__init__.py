"""Track, select, render. Every step is a function of its arguments."""

from maskstream_core.engine.engine import Engine
from maskstream_core.engine.files import Step
from maskstream_core.engine.state import State

__all__ = ["Engine", "State", "Step"]
