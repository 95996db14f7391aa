"""Resolution of the paths in a dataset's config."""

from collections.abc import Mapping, Sequence
from os.path import expanduser
from pathlib import Path
from typing import Any

from mmspl.errors import MissingInputError
from mmspl.fileio.per_video import PerVideoValue, parse_positive_number

# A path, or dict(any_of=[...]) for a file whose name differs between downloads.
SinglePathSpec = str | Path | Mapping[str, Sequence[str]]
PathSpec = SinglePathSpec | Sequence[SinglePathSpec]
DataRoot = str | Path | None


def resolve_paths(spec: PathSpec, data_root: DataRoot) -> list[Path]:
    """Return the existing path of each entry of ``spec``.

    Args:
        spec: One entry or a list of entries; see ``resolve_path``.
        data_root: The base directory of relative paths.
    """
    entries = spec if isinstance(spec, Sequence) and not isinstance(spec, str) else [spec]
    return [resolve_path(entry, data_root) for entry in entries]


def resolve_path(spec: SinglePathSpec, data_root: DataRoot) -> Path:
    """Return the first existing path that ``spec`` names.

    Args:
        spec: A path, or ``dict(any_of=[...])`` with alternatives.
        data_root: The base directory of relative paths.

    Raises:
        MissingInputError: If none exists.
    """
    names = spec['any_of'] if isinstance(spec, Mapping) else [spec]
    paths = [Path(expanduser(str(data_root or '')), expanduser(str(name))) for name in names]
    for path in paths:
        if path.exists():
            return path
    raise MissingInputError(
        'no such file or directory.', code='missing_file', location=' or '.join(map(str, paths))
    )


def resolve_per_video_value(value: Any, data_root: DataRoot) -> PerVideoValue:
    """Return a per-video setting, with its path made absolute if it names a file.

    Args:
        value: None, a number, a dict of numbers by video name, or a file of them.
        data_root: The base directory of relative paths.
    """
    if value is None or parse_positive_number(value):
        return value
    if isinstance(value, Mapping) and 'any_of' not in value:
        return dict(value)
    return str(resolve_path(value, data_root).absolute())


def resolve_option_paths(options: Mapping[str, Any] | None, data_root: DataRoot) -> dict[str, Any]:
    """Return a copy of options with absolute paths, and with lists of renaming pairs as dicts.

    Args:
        options: The fields of ``ReadOptions``, or a dataset's ``time_base``.
        data_root: The base directory of relative paths.
    """
    options = dict(options or {})
    for name in options.keys() & {'fps', 'durations'}:
        options[name] = resolve_per_video_value(options[name], data_root)
    for name in options.keys() & {'rename_videos', 'rename_labels'}:
        options[name] = dict(options[name])
    return options
