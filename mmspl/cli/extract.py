"""``mmspl extract``: compute the snippet features of videos."""

import argparse
import os
from typing import NamedTuple

from mmspl.cli.extractor_options import add_extractor_arguments, parse_extractor_options
from mmspl.errors import InputError
from mmspl.fileio.directories import find_videos

# Each launcher's environment variables for the rank, the world size and the local rank.
_RANK_VARIABLES = {
    'pytorch': ('RANK', 'WORLD_SIZE', 'LOCAL_RANK'),
    'slurm': ('SLURM_PROCID', 'SLURM_NTASKS', 'SLURM_LOCALID'),
}


class _ProcessRanks(NamedTuple):
    rank: int = 0
    world_size: int = 1
    local_rank: int = 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument('videos', nargs='+', metavar='VIDEOS', help='video files or directories')
    parser.add_argument('--out', required=True, metavar='DIR', help='directory for the features')
    parser.add_argument(
        '--force', action='store_true', help='also replace files not extracted from these videos'
    )
    is_under_torchrun = 'RANK' in os.environ and 'WORLD_SIZE' in os.environ
    parser.add_argument(
        '--launcher',
        choices=('none', *_RANK_VARIABLES),
        default='pytorch' if is_under_torchrun else 'none',
        help="shard the videos across this launcher's processes (torchrun is detected)",
    )
    add_extractor_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Extract the features, and raise the errors of the videos that failed."""
    video_paths = find_videos(args.videos)
    options = parse_extractor_options(args)
    rank, world_size, local_rank = _read_process_ranks(args.launcher)

    import torch

    from mmspl.apis.extract import extract, make_extractor
    from mmspl.cli.extraction_progress import ExtractionProgressBar

    if world_size > 1 and torch.cuda.is_available():
        options.setdefault('device', f'cuda:{local_rank % torch.cuda.device_count()}')
    extractor = make_extractor(**options)
    with ExtractionProgressBar() as progress:
        result = extract(video_paths, args.out, extractor, args.force, rank, world_size, progress)
    prefix = f'Rank {rank} of {world_size}: ' if world_size > 1 else ''
    print(
        f'{prefix}{len(result.written)} extracted to {args.out}, '
        f'{len(result.skipped)} up to date, {len(result.errors)} failed.'
    )
    result.raise_errors()


def _read_process_ranks(launcher: str) -> _ProcessRanks:
    if launcher == 'none':
        return _ProcessRanks()
    rank_variable, world_size_variable, local_rank_variable = _RANK_VARIABLES[launcher]
    try:
        return _ProcessRanks(
            int(os.environ[rank_variable]),
            int(os.environ[world_size_variable]),
            int(os.getenv(local_rank_variable, 0)),
        )
    except (KeyError, ValueError):
        raise InputError(
            f'--launcher {launcher} requires the environment variables {rank_variable} and '
            f'{world_size_variable}.',
            code='missing_environment_variable',
            option='launcher',
        ) from None
