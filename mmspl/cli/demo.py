"""``mmspl demo``: run the commands of the whole workflow on synthetic videos."""

import argparse
import shlex
from pathlib import Path

from mmspl.cli import main
from mmspl.errors import InputError

Command = tuple[object, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument('--out', help='a new or empty directory (default: work_dirs/demo)')
    parser.add_argument('--steps', type=int, default=200, help='training steps (default: 200)')
    parser.add_argument(
        '--annotate', action='store_true', help='annotate the videos yourself, in your browser'
    )


def run(args: argparse.Namespace) -> int:
    """Render the videos and run each command. Return the first nonzero exit status, or 0."""
    from mmspl.apis.demo_videos import write_demo_videos

    directory = Path(args.out) if args.out else _find_unused_directory()
    if directory.exists() and any(directory.iterdir()):
        raise InputError(
            'The directory is not empty. Choose a new one with --out.',
            code='output_exists',
            location=directory,
            option='out',
        )
    print(f'Rendering videos in {directory}. They show how mmspl is used, not how accurate it is.')
    write_demo_videos(directory)

    if args.annotate:
        commands = [_build_annotate_command(directory)]
    else:
        commands = _build_workflow_commands(directory, args.steps)
    for command in commands:
        argv = list(map(str, command))
        print(f'\n$ mmspl {shlex.join(argv)}', flush=True)
        if exit_status := main(argv):
            return exit_status
    return 0


def _find_unused_directory() -> Path:
    """Return the first of ``work_dirs/demo``, ``work_dirs/demo_2`` ... that does not exist."""
    directory = Path('work_dirs', 'demo')
    number = 1
    while directory.exists():
        number += 1
        directory = directory.with_name(f'demo_{number}')
    return directory


def _build_workflow_commands(directory: Path, step_count: int) -> list[Command]:
    config = directory / 'config.py'
    results = directory / 'results.json'
    ground_truth = directory / 'test_segments.csv'
    test_videos = directory / 'test'
    return [
        ('init', '--videos', directory / 'train', '--points', directory / 'clicks.csv',
         '--backbone', 'motion', '--out', config),
        ('train', config, '--work-dir', directory,
         '--cfg-options', f'train_cfg.max_iters={step_count}', 'cross_validation=None'),
        ('predict', directory / 'final.pth', test_videos, '--min-score', 0, '--out', results),
        ('evaluate', results, ground_truth),
        ('report', results, ground_truth, '--videos', test_videos,
         '--out', directory / 'report.html'),
    ]  # fmt: skip


def _build_annotate_command(directory: Path) -> Command:
    """Return a command that imports the training points, and leaves the test videos unannotated."""
    return (
        'annotate', directory, '--project', directory / 'project',
        '--import', directory / 'clicks.csv', '--backbone', 'motion',
    )  # fmt: skip
