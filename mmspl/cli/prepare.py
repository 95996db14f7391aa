"""``mmspl prepare``: install a public benchmark under data/."""

import argparse
import shlex
from contextlib import closing

from tqdm import tqdm

from mmspl.apis.prepare import BENCHMARKS, DEFAULT_MIRROR, PrepareProgress, prepare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument('benchmark', choices=BENCHMARKS)
    parser.add_argument('--root', metavar='DIR', help='the data root (default: data/BENCHMARK)')
    parser.add_argument(
        '--from',
        dest='source',
        metavar='DIR',
        help='copy the published files from this directory instead of downloading them',
    )
    parser.add_argument(
        '--features', metavar='PATH', help="the features: an archive, a directory or SF-Net's .npy"
    )
    parser.add_argument(
        '--mirror', metavar='URL', default=DEFAULT_MIRROR, help='default: %(default)s'
    )
    parser.add_argument('--force', action='store_true', help='replace files that differ')


def run(args: argparse.Namespace) -> None:
    """Install the benchmark, and print the command to run next."""
    with closing(_ProgressBar()) as progress_bar:
        root = prepare(
            args.benchmark,
            root=args.root,
            source=args.source,
            features=args.features,
            mirror=args.mirror,
            force=args.force,
            progress=progress_bar.update,
        )
    benchmark = BENCHMARKS[args.benchmark]
    if (root / 'features').is_dir():
        command = ['mmspl', 'train', f'mmspl::{benchmark.config_name}']
        if args.root:
            command += ['--cfg-options', f'data_root={benchmark.get_data_root(root)}']
        print(f'{root} is ready. Next: {shlex.join(command)}')
    else:
        command = ['mmspl', 'prepare', args.benchmark]
        if args.root:
            command += ['--root', str(root)]
        print(
            f'{root} has the published annotations. {benchmark.feature_hint}. Then: '
            f'{shlex.join(command)} --features DOWNLOAD'
        )


class _ProgressBar:
    """Displays one bar for each stage."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def update(self, progress: PrepareProgress) -> None:
        if self._bar is not None and progress.completed_count:
            self._bar.update()
            return
        self.close()
        if progress.stage == 'download':
            self._bar = tqdm(desc='Downloading', total=progress.total_count, unit=' files')
        else:
            self._bar = tqdm(desc='Reading', unit=' files', disable=None)  # Only on a terminal.

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
