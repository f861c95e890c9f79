"""What is saved: a session's state, a file's log, their format's version, and the way from each earlier one."""

from maskstream_core.engine.state.state import ChapterSpan, Cursor, State

__all__ = ["ChapterSpan", "Cursor", "State"]
