"""Print the parameter count of a config's model, and the FLOPs of predicting one video."""

import argparse
import sys
from collections.abc import Sequence

from mmengine.config import DictAction

from mmspl.apis.complexity import compute_model_complexity
from mmspl.cli.messages import print_messages, use_parser_flags
from mmspl.errors import InputError
from mmspl.formatting import format_table


def main(argv: Sequence[str] | None = None) -> int:
    """Print the counts and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', help='a config file, or mmspl::NAME.py')
    parser.add_argument(
        '--snippets',
        dest='snippet_count',
        type=int,
        default=1000,
        metavar='T',
        help='the length of the video (default: %(default)s)',
    )
    parser.add_argument('--cfg-options', nargs='+', action=DictAction, metavar='KEY=VALUE')
    args = parser.parse_args(argv)
    with use_parser_flags(parser):
        try:
            complexity = compute_model_complexity(args.config, args.snippet_count, args.cfg_options)
        except InputError as error:
            print_messages([error])
            return 1
    counts = complexity.parameter_counts
    rows = [
        [name, f'{count:,}'] for name, count in [*counts.items(), ('all', sum(counts.values()))]
    ]
    print(format_table([['module', 'parameters'], *rows]))
    print(
        f'\n{complexity.flop_count / 1e9:.3g} GFLOPs (multiply-accumulates) for features of shape '
        f'{complexity.input_shape}'
    )
    return 0


if __name__ == '__main__':
    sys.exit(main())
