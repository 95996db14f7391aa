import argparse
import pickle

from mmspl.cli.messages import render_flags, use_parser_flags
from mmspl.errors import Diagnostic, InputError, MissingInputError, ValidationReport
from tests.assertions import raises_input_error


def test_error_keeps_type_and_diagnostics_across_processes():
    details = [Diagnostic('Second.', 'other', 'b.csv:3')]
    error = MissingInputError('First.', code='a', location='a.csv', option='fps', details=details)
    restored = pickle.loads(pickle.dumps(error))
    assert type(restored) is MissingInputError and restored.diagnostics == error.diagnostics
    assert str(restored) == 'a.csv: First.\nb.csv:3: Second.'


def test_report_raises_each_distinct_error_once():
    report = ValidationReport()
    for code in ('first', 'second', 'first'):
        with report.collect_errors():
            raise InputError('Invalid.', code=code)
    with raises_input_error('second') as caught:
        report.raise_errors()
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == ['first', 'second']


def test_render_flags_replaces_only_options_of_running_command():
    parser = argparse.ArgumentParser()
    parser.add_argument('--snippet-fps')
    parser.add_argument('--column', dest='reading_columns')
    message = '`snippet_fps=30`, `columns=time=Start time` or `layout`'
    with use_parser_flags(parser):
        assert render_flags(message) == "--snippet-fps 30, --column 'time=Start time' or `layout`"
    assert render_flags(message) == message
