"""The ``mmspl`` command.

Each subcommand is a module with ``add_arguments(parser)`` and ``run(args)``. Only the selected one
is imported, and it defers slow imports to ``run``, so that ``--help`` is fast.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from mmspl import __version__
from mmspl.cli.messages import render_flags, use_parser_flags
from mmspl.cli.startup import configure_process
from mmspl.errors import InputError

COMMANDS = {
    'demo': 'from rendered videos to a report, with no download',
    'annotate': 'annotate, train, review and export, in your browser',
    'init': 'write a config for your points and videos, tracks or features',
    'check': "validate a config's data",
    'train': 'train a localizer',
    'test': 'evaluate a checkpoint on the test set',
    'predict': 'detect the actions in new videos, tracks or feature files',
    'label': 'export the pseudo labels of the training points',
    'merge': 'override detections with your points, segments and negatives',
    'summarize': 'tabulate the count, duration and latency of each class in each video',
    'validate': 'compare counts, durations and latencies with annotations',
    'ethogram': 'draw the actions of all recordings as SVG, PDF or PNG',
    'evaluate': 'score a results file against segments or points',
    'report': 'render a results file as one offline HTML page',
    'extract': 'extract snippet features from videos',
    'prepare': 'set up a public benchmark under data/',
    'points': 'sample points from ground-truth segments',
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return the exit status."""
    if argv is None:  # The process runs nothing else.
        configure_process(''.join(sys.argv[1:2]))
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog='mmspl', description='Temporal action localization from one point per action.'
    )
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            command = importlib.import_module(f'{__name__}.{name}')
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # Labels may be in any script.
    with use_parser_flags(subparsers.choices[args.command]):
        return _run_command(command, args)


def _run_command(command: ModuleType, args: argparse.Namespace) -> int:
    try:
        return command.run(args) or 0
    except BrokenPipeError:  # As after `| head`. Python would flush the closed pipe again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f'mmspl {args.command}: {render_flags(error)}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f'mmspl {args.command}: interrupted', file=sys.stderr)
        return 130
