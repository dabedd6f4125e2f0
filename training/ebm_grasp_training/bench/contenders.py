"""The planners under test, described so that another process can build them."""

from __future__ import annotations

import functools
import importlib.util
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ebm_grasp_ros.core.errors import DataError, SettingsError

OURS = "ebm"
PlanFunction = Callable[[np.ndarray, np.ndarray], Any]


@dataclass(frozen=True)
class Contender:
    """`source` is `FILE.py:name`, or a callable (one that pickles, to run in workers), or None for our planner.

    A callable is `plan(depth, k)`. It returns a Plan or a list of grasps, best first, each with `pose` (its origin
    between the fingertips' ends, in the optical frame), `width` and `score`. A subclass of Planner is built with the
    run's settings, like ours, and its poses are of the tool frame.
    """

    name: str = OURS
    source: str | Callable[..., Any] | None = None

    @classmethod
    def peer(cls, text: str) -> Contender:
        """From `FILE.py:name`."""
        file, _, name = text.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise SettingsError(f"the peer is {text!r}; expected FILE.py:function")
        if not Path(file).expanduser().is_file():
            raise DataError(f"there is no file {file}")
        return cls(name, f"{Path(file).expanduser().resolve()}:{name}")

    def build(self, keywords: dict[str, Any]) -> tuple[PlanFunction, np.ndarray | None]:
        """The function to call and, if it is a Planner's and so has heeded `keywords`, T_tool_tips."""
        from ebm_grasp_ros import Planner

        source = _import(self.source) if isinstance(self.source, str) else self.source or Planner
        if isinstance(source, type) and issubclass(source, Planner):
            planner = source(**keywords)
            return planner.plan, planner.settings.gripper.T_tool_tips
        return source, None


@functools.cache
def _module(file: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"_peer_{zlib.crc32(file.encode()):x}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(file).parent))  # as when the file is run, it may import its neighbours
    spec.loader.exec_module(module)
    return module


def _import(source: str) -> Callable[..., Any]:
    file, _, name = source.rpartition(":")
    found = getattr(_module(file), name, None)
    if not callable(found):
        raise SettingsError(f"{file} has no function {name}")
    return found


def offered(result: Any) -> tuple[list[Any], str]:
    """The grasps in what a planner returned, and its reason for having none."""
    try:
        grasps = list(getattr(result, "grasps", result))
        sound = all(
            np.shape(grasp.pose) == (4, 4)
            and np.isfinite([*np.ravel(grasp.pose), grasp.width, grasp.score]).all()
            and np.allclose(grasp.pose[:3, :3] @ grasp.pose[:3, :3].T, np.eye(3), atol=1e-3)
            and np.linalg.det(grasp.pose) > 0
            for grasp in grasps
        )
    except (TypeError, AttributeError):
        sound = False
    if not sound:
        raise DataError(
            f"a planner returned {str(result)[:80]}; expected a list of grasps, each with a rigid 4x4 array `pose` "
            "and a finite `width` and `score`"
        )
    return grasps, getattr(result, "reason", "")
