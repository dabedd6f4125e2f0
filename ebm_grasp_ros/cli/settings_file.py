"""Settings from a flat YAML file, or from the node's parameter file."""

from __future__ import annotations

import difflib
from pathlib import Path
from typing import Any

from ebm_grasp_ros.cli.yaml_files import number, read_documents
from ebm_grasp_ros.core.errors import GraspError, SettingsError
from ebm_grasp_ros.core.options import Option, check_names

_NODE = "grasp_planner"
_PARAMETERS = "ros__parameters"
_MAX_SECTIONS = 1000


def read_settings(path: Path, options: list[Option]) -> dict[str, Any]:
    """The checked values that the file gives for `options`, by name."""
    known = {entry.name: entry for entry in options}
    documents = read_documents(path)
    try:
        if len(documents) != 1 or not isinstance(documents[0], dict):
            raise SettingsError("expected one document of `name: value` lines, such as `margin: 0.005`")
        fields = documents[0]
        if any(isinstance(value, dict) for name, value in fields.items() if name not in known):
            # The node has parameters of its own. Only a name that is nearly one of ours can be told to be a slip.
            fields = {
                name: value
                for name, value in _node_parameters(fields).items()
                if difflib.get_close_matches(name.lower(), list(known), 1, 0.8)
            }
        check_names(fields, known)
        return {name: _value(known[name], text) for name, text in fields.items()}
    except GraspError as error:
        raise SettingsError(f"{path}: {error}") from None


def _node_parameters(document: dict[str, Any]) -> dict[str, Any]:
    """The parameters under wildcards, and over them those of the planner's node, or of the only node."""
    nodes, sections = {}, [("", document)]
    for prefix, section in sections:
        for name, value in section.items():
            if not isinstance(value, dict):
                raise SettingsError(
                    f"{name} is not under {_PARAMETERS}; check that name's spelling and the indentation"
                )
            if name == _PARAMETERS:
                nodes[prefix] = value
            else:
                sections.append((f"{prefix}/{name.strip('/')}", value))
        if len(sections) > _MAX_SECTIONS:
            raise SettingsError(f"it has over {_MAX_SECTIONS} sections; expected one node's parameters")
    wildcards = [name for name in nodes if name.endswith("*")]
    named = [name for name in nodes if name.endswith(f"/{_NODE}")] or [name for name in nodes if name not in wildcards]
    if len(named) > 1 or not nodes:
        raise SettingsError(f"it has parameters for {', '.join(named) or 'no node'}; expected one {_NODE}")
    return {name: value for node in wildcards + named for name, value in nodes[node].items()}


def _value(entry: Option, text: Any) -> Any:
    kind = type(entry.default)
    if kind in (int, float):
        value = number(entry.name, text)
        return entry.check(int(value) if kind is int and value.is_integer() else value)
    if not isinstance(text, str):
        raise SettingsError(f"{entry.name} is a list or mapping; expected one value, such as {entry.default!r}")
    return entry.check({"true": True, "false": False}.get(text.lower(), text) if kind is bool else text.strip())
