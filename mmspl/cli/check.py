"""``mmspl check``: validate the data of a config."""

import argparse

from mmspl.cli.config_options import add_config_arguments, load_config_from_args
from mmspl.cli.messages import render_flags
from mmspl.errors import InputError
from mmspl.formatting import format_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    add_config_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Print the summary of the data, and raise its errors."""
    from mmspl.apis.check import check_data

    result = check_data(load_config_from_args(args))
    print(render_flags('\n'.join(result.summary)), flush=True)
    if result.errors:
        heading = f'{format_count(len(result.errors), "error")}:'
        raise InputError(heading, code='invalid_data', details=result.errors)
    print('\nNo errors found.')
