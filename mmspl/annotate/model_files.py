"""Replacing a project's model and its detections together, even if the process is killed."""

from pathlib import Path

from mmspl.annotate.project_paths import ProjectPaths
from mmspl.fileio.results import Results, write_results


def replace_model(paths: ProjectPaths, checkpoint: Path, detections: Results) -> None:
    """Make a checkpoint and its detections the project's. Staging the detections commits both.

    Args:
        paths: The project's paths.
        checkpoint: The file to move, which may be the project's model already.
        detections: Its detections.
    """
    if checkpoint != paths.model:
        checkpoint.replace(paths.staged_model)
    write_results(paths.staged_detections, detections)
    finish_model_replacement(paths)


def finish_model_replacement(paths: ProjectPaths) -> None:
    """Complete a replacement that was committed, or discard one that was not."""
    if not paths.staged_detections.exists():
        paths.staged_model.unlink(missing_ok=True)
        return
    if paths.staged_model.exists():
        paths.staged_model.replace(paths.model)
    paths.staged_detections.replace(paths.detections)
