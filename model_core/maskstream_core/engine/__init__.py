"""Frames in, masks with lasting ids out. Start reading at `pipeline.py`."""

from maskstream_core.engine.engine import Engine
from maskstream_core.engine.pipeline import Step
from maskstream_core.engine.state import State

__all__ = ["Engine", "State", "Step"]
