"""The record of earlier hold-outs, by which a video stays in its split when others are added."""

import ast
from collections.abc import Collection
from pathlib import Path

import msgspec

from mmspl.datasets.content_ids import ContentIds
from mmspl.errors import InputError
from mmspl.fileio.outputs import write_text

HISTORY_FILE_NAME = '.mmspl_holdout.json'
# The config variable that lists the held-out videos.
HELD_OUT_VARIABLE = 'held_out'


class _Assignments(msgspec.Struct, forbid_unknown_fields=True):
    """Whether each video was held out. The field names are stored keys."""

    by_content_id: dict[str, bool] = {}
    by_name: dict[str, bool] = {}


class HoldoutHistory:
    """The splits that ``init`` has assigned for one fraction, in the directory of a config.

    Args:
        config_path: The config that is about to be written.
        fraction: The held-out fraction. Each fraction has its own assignments.

    Attributes:
        notes: Where an earlier split was taken from, if one was.
    """

    def __init__(self, config_path: Path, fraction: float) -> None:
        self.notes: list[str] = []
        self._config_path = config_path
        self._path = config_path.with_name(HISTORY_FILE_NAME)
        self._assignments_by_fraction = _read_history(self._path)
        self._assignments = self._assignments_by_fraction.setdefault(repr(fraction), _Assignments())
        self._has_new_assignments = False

    def find_assignments(self, content_ids: ContentIds) -> dict[str, bool]:
        """Return whether each video was held out, if it is known by content or else by name."""
        by_content_id, by_name = self._assignments.by_content_id, self._assignments.by_name
        assignments = {}
        for name, ids in content_ids.items():
            if splits := [by_content_id[value] for value in ids if value in by_content_id]:
                assignments[name] = all(splits)
            elif name in by_name:
                assignments[name] = by_name[name]
        if self._has_new_assignments:
            return assignments

        source = self._path
        if not source.exists() and (held_out := _read_held_out_names(self._config_path)):
            # A config does not list its training videos, so any other video may be one.
            assignments = {name: name in held_out for name in content_ids}
            source = self._config_path
        if assignments:
            self.notes.append(
                f'Videos keep the split that {source} records. For a new split, delete that file '
                'and the config.'
            )
        return assignments

    def add_assignments(self, content_ids: ContentIds, held_out: Collection[str]) -> None:
        """Record the split of each video in memory.

        Args:
            content_ids: The videos of both splits.
            held_out: The names of the held-out ones.
        """
        self._has_new_assignments = True
        for name, ids in content_ids.items():
            self._assignments.by_name[name] = name in held_out
            self._assignments.by_content_id |= dict.fromkeys(ids, name in held_out)

    def write_history(self) -> None:
        """Store the assignments next to the config."""
        content = msgspec.json.encode(self._assignments_by_fraction)
        write_text(self._path, msgspec.json.format(content).decode() + '\n')


def _read_history(path: Path) -> dict[str, _Assignments]:
    if not path.exists():
        return {}
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, _Assignments])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f'invalid record of earlier hold-outs ({error}). Restore it, or delete it.',
            code='malformed_file',
            location=path,
        ) from None


def _read_held_out_names(config_path: Path) -> set[str]:
    """Return the held-out videos of an existing config, without executing it; none if unknown."""
    try:
        for statement in ast.parse(config_path.read_bytes()).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)]) if name == HELD_OUT_VARIABLE:
                    return set(ast.literal_eval(statement.value))
    except (FileNotFoundError, SyntaxError, TypeError, ValueError):
        pass
    return set()
