"""The files that the page offers for download."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mmspl.annotate.session import Session
from mmspl.annotate.worker import Worker
from mmspl.errors import InputError
from mmspl.fileio.results import Results, write_results
from mmspl.fileio.results.agreement import Agreement


def write_export(name: str, session: Session, output_directory: Path) -> Path:
    """Write one export of the results, in which the annotations override the detections.

    Args:
        name: The export's file name, which selects its content and format.
        session: The open project.
        output_directory: An empty temporary directory.

    Returns:
        The path of the file in ``output_directory``.

    Raises:
        InputError: If there is no model, or no export with this name.
    """
    # Deferred, because these imports would delay the server's start by a second.
    from mmspl.apis.ethogram import write_ethogram
    from mmspl.apis.report import write_report
    from mmspl.apis.summarize import summarize

    output_path = output_directory / name
    merged = session.detections.load_merged_results()
    results = replace(merged, video_paths=dict(session.catalog.video_paths), notes=[])
    file_converters: dict[str, Callable[..., object]] = {
        'summary.csv': summarize,
        'report.html': write_report,
        'ethogram.svg': write_ethogram,
    }
    if name == session.paths.model.name:
        _write_model(session, output_path)
    elif name in ('detections.csv', 'detections.boris'):
        write_results(output_path, results)
    elif name == 'elan.zip':
        elan_directory = output_directory / 'elan'
        write_results(elan_directory / 'detections.eaf', results)
        shutil.make_archive(str(elan_directory), 'zip', elan_directory)
    elif name in file_converters:
        results_path = output_directory / 'results.json'
        write_results(results_path, results)
        file_converters[name](results_path, out=output_path)
    elif name == 'validation.svg':
        _write_validation_figure(results, output_path)
    else:
        raise InputError(f'There is no export named {name!r}.', code='unknown_export')
    return output_path


def _write_validation_figure(results: Results, output_path: Path) -> None:
    from mmspl.visualization.agreement_plot import plot_agreement  # Deferred, as above.
    from mmspl.visualization.figure_files import save_figure

    if not results.meta.get('agreement'):
        raise InputError(
            'This model was not checked. Mark a few videos as done, and train again.',
            code='missing_validation',
        )
    save_figure(plot_agreement(Agreement.from_dict(results.meta['agreement'])), output_path)


def _write_model(session: Session, output_path: Path) -> None:
    """Write a copy of the model with the current class names."""
    new_names = session.detections.resolve_class_names(session.detections.require_detections())
    shutil.copyfile(session.paths.model, output_path)  # Training may replace it in the meantime.
    if any(old_name != new_name for old_name, new_name in new_names.items()):
        with Worker('mmspl.annotate.training_jobs', session.paths.worker_log) as worker:
            worker.run_job('rename_model_classes', lambda *_: None, output_path, new_names)
