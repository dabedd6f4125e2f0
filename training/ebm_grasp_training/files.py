"""Replace files so that a kill at any moment leaves either the old file or the new one."""

from __future__ import annotations

import contextlib
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

ABANDONED_AFTER = 3600.0  # seconds without a write, after which a draft belongs to a killed process


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft to write to, which becomes `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".ebm-grasp-{uuid.uuid4().hex}.draft")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    for other in path.parent.glob(".ebm-grasp-*.draft"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > ABANDONED_AFTER:
                other.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
