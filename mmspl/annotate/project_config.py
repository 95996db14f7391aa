"""A training config for a project's annotations, for ``mmspl init --project``."""

from pathlib import Path
from typing import Any

from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.project_settings import Settings
from mmspl.annotate.session import open_session
from mmspl.apis.init import InitListener
from mmspl.apis.init.from_reviewed import init_config_from_reviewed
from mmspl.errors import InputError
from mmspl.fileio.outputs import reject_overwrite


def init_config_from_project(
    output_path: str | Path,
    video_directory: Path,
    project_directory: Path,
    listener: InitListener | None = None,
    **init_options: Any,
) -> Path:
    """Extract the annotated videos' missing features, and write a config for all annotations.

    Args:
        output_path: The config file to write.
        video_directory: The project's videos.
        project_directory: A project that no other process has open.
        listener: Receives notes, such as on skipped videos, and the summary of the data.
        **init_options: Further arguments of ``init_config_from_reviewed``.

    Returns:
        The config's path.
    """
    if not ProjectPaths(project_directory.expanduser()).is_project():
        raise InputError(
            'Not a project directory of mmspl annotate.',
            code='not_a_project',
            location=project_directory,
            option='project',
        )
    reject_overwrite(output_path, init_options.get('force', False))
    listener = listener or InitListener()
    with open_session(video_directory, project_directory, Settings()) as session:
        listener.on_notes(['Extracting any missing features...'])
        session.extraction.start_extraction()
        try:
            points, reviewed, durations = session.training.collect_training_data()
        finally:
            listener.on_notes(session.project.notices)
    return init_config_from_reviewed(
        output_path,
        session.paths.features,
        points,
        reviewed,
        durations,
        listener=listener,
        **init_options,
    )
