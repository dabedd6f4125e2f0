"""YAML as people and their tools write it. Every scalar stays text until its reader knows what type it must have."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from ebm_grasp_ros.core.errors import GraspError

MAX_BYTES = 256 * 1024


class _Loader(yaml.BaseLoader):
    """Ignores tags, such as `!!opencv-matrix`, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_documents(path: Path) -> list[Any]:
    """The documents of a YAML or JSON file that are not empty, as dicts, lists and strings."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise GraspError(f"{path} is over {MAX_BYTES // 1024} KiB; expected a short YAML file")
    data = re.sub(rb"%YAML:1\.\d", b"", data, count=1)  # OpenCV's first line is not YAML
    data = data.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # as text that is pasted from a web page has them
    try:
        return [document for document in yaml.load_all(data, _Loader) if document]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; use spaces, not tabs" if "\\t" in str(error.problem) else ""
        raise GraspError(f"{path}{line}: not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise GraspError(f"{path} is not UTF-8 text; expected YAML, saved as UTF-8") from None
    except RecursionError:
        raise GraspError(f"{path} is nested too deeply") from None


def number(name: str, text: Any) -> float:
    """A scalar as a float. YAML spells the special ones `.nan` and `.inf`."""
    if not isinstance(text, str):
        raise GraspError(f"{name} is a list or mapping; expected a number")
    try:
        return float(re.sub(r"(?i)\.(?=nan|inf)", "", text))
    except ValueError:
        raise GraspError(f"{name} is {text[:40]!r}; expected a number with a decimal point and no unit") from None
