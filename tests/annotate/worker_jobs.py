"""Jobs for the tests of ``Worker``."""

import os

from mmspl.errors import Diagnostic, MissingInputError


def add_numbers(report_progress, first, second):
    report_progress('Adding', 0.5)
    return first + second


def raise_input_error(report_progress):
    details = [Diagnostic('Second problem.', 'missing_column', 'clicks.csv:1')]
    raise MissingInputError(
        'First problem.', code='missing_file', location='a.h5', option='tracks', details=details
    )


def raise_key_error(report_progress):
    raise KeyError('unexpected_key')


def exit_process(report_progress):
    os._exit(1)
