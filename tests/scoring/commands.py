"""Running a subcommand without the entry point's error handling."""

import argparse


def run_subcommand(module, arguments):
    """Run a module of ``mmspl.cli`` on space-separated arguments, and let its errors propagate."""
    parser = argparse.ArgumentParser()
    module.add_arguments(parser)
    module.run(parser.parse_args(arguments.split()))
