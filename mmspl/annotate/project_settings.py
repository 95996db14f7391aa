"""A project's ``settings.json``."""

from typing import Any

import msgspec

from mmspl.annotate.json_files import read_json_file
from mmspl.annotate.project_paths import PROJECT_FORMAT, ProjectPaths
from mmspl.errors import InputError
from mmspl.fileio.outputs import write_json


class Settings(msgspec.Struct, tag_field='format', tag=PROJECT_FORMAT, forbid_unknown_fields=True):
    """Options that persist between runs.

    Attributes:
        extractor_options: Arguments of ``make_extractor``.
        track_directory: Pose tracks, from which features are extracted instead of the frames.
        config_overrides: Overrides of the training config by dotted key. The user edits the file
            to set them.
    """

    extractor_options: dict[str, Any] = msgspec.field(name='extractor', default_factory=dict)
    track_directory: str | None = msgspec.field(name='tracks', default=None)
    config_overrides: dict[str, Any] = msgspec.field(name='training', default_factory=dict)


def update_settings(paths: ProjectPaths, requested: Settings) -> Settings:
    """Merge the command line's settings into the stored ones, and store the result.

    Args:
        paths: The project's paths.
        requested: If it has extractor options or a track directory, it replaces both stored ones.

    Returns:
        The effective settings.

    Raises:
        InputError: If the file is invalid, or if existing features have the other kind of source.
    """
    stored = read_json_file(paths.settings, Settings, Settings())
    settings = stored
    if requested.extractor_options or requested.track_directory:
        settings = msgspec.structs.replace(requested, config_overrides=stored.config_overrides)
    if bool(settings.track_directory) != bool(stored.track_directory) and paths.features.exists():
        source = 'pose tracks' if stored.track_directory else 'video frames'
        raise InputError(
            f'These features were extracted from {source}. To change the source, delete this '
            'directory; the annotations are not in it.',
            code='feature_source_mismatch',
            location=paths.features,
            option='tracks',
        )
    if settings != stored or not paths.settings.exists():
        write_json(paths.settings, settings)
    return settings
