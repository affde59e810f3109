"""`mrjob.conf` files, and laying one set of options over another. In every `combine_*`, later arguments win."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from thresher._compat.mrjob.util import expand_path
from thresher.errors import UsageError


def combine_values(*values: Any) -> Any:
    return next((value for value in reversed(values) if value is not None), None)


def combine_lists(*seqs: Any) -> list[Any]:
    """One after another. A single value counts as a list of one, and None as an empty list."""
    return [item for seq in seqs if seq is not None for item in (seq if isinstance(seq, list | tuple) else [seq])]


def combine_dicts(*dicts: Mapping[Any, Any] | None) -> dict[Any, Any]:
    return {key: value for each in dicts for key, value in (each or {}).items()}


def combine_envs(*envs: Mapping[str, Any] | None) -> dict[str, str]:
    """A variable whose name ends in PATH is extended at the front rather than replaced."""
    combined: dict[str, str] = {}
    for env in envs:
        for name, value in (env or {}).items():
            extends = name.endswith("PATH") and combined.get(name)
            combined[name] = f"{value}:{combined[name]}" if extends else str(value)
    return combined


def combine_jobconfs(*jobconfs: Mapping[str, Any] | None) -> dict[str, str]:
    """Values become strings, as JSON spells them, and None removes an entry."""
    entries = combine_dicts(*jobconfs).items()
    return {name: v if isinstance(v, str) else json.dumps(v) for name, v in entries if v is not None}


def find_mrjob_conf() -> str | None:
    candidates = map(expand_path, [os.environ.get("MRJOB_CONF"), "~/.mrjob.conf", "/etc/mrjob.conf"])
    return next((path for path in candidates if path and os.path.exists(path)), None)


def load_opts_from_mrjob_confs(
    runner_alias: str, conf_paths: Sequence[str] | None = None
) -> list[tuple[str, dict[str, Any]]]:
    """Each file's options for one runner, with included files first. None stands for the default file."""
    if conf_paths is None:
        conf_paths = combine_lists(find_mrjob_conf())
    seen: set[str] = set()

    def load(path: str, folder: str) -> Iterator[tuple[str, dict[str, Any]]]:
        path = os.path.realpath(os.path.join(folder, expand_path(path) or ""))
        if path not in seen:
            seen.add(path)
            includes, options = _read(path, runner_alias)
            for included in includes:
                yield from load(included, os.path.dirname(path))
            yield path, options

    return [loaded for path in conf_paths for loaded in load(path, "")]


def _read(path: str, runner_alias: str) -> tuple[list[str], dict[str, Any]]:
    import yaml

    try:
        with open(path, "rb") as file:
            conf = yaml.safe_load(file) or {}
    except (OSError, yaml.YAMLError) as error:
        raise UsageError(f"cannot read the configuration {path}: {error}") from None
    try:
        return combine_lists(conf.get("include")), {**((conf.get("runners") or {}).get(runner_alias) or {})}
    except (AttributeError, TypeError):
        raise UsageError(f"{path} should hold `runners:`, then `{runner_alias}:`, then options by name") from None
