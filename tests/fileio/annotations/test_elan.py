"""ELAN documents."""

import pytest

from mmspl.fileio.annotations import read_events, read_segments
from tests.assertions import raises_input_error
from tests.fileio.annotations.documents import ELAN_DOCUMENT
from tests.fileio.annotations.helpers import collect_errors, has_note, read_rows


@pytest.fixture
def write_edited(write_file):
    """A function that writes the sample document with one text replaced."""
    return lambda old_text, new_text: write_file(ELAN_DOCUMENT.replace(old_text, new_text), 'a.eaf')


def test_tiers_are_read_with_time_origin(write_file):
    path = write_file(ELAN_DOCUMENT, 'a.eaf')
    assert read_rows(path) == [('a.mp4', 0.5, 2.399, 'dig'), ('a.mp4', 0.5, 2.399, 'left')]
    rows = read_rows(path, tiers=['paw'], columns={'label': 'tier'})
    assert rows == [('a.mp4', 0.5, 2.399, 'paw')]
    with raises_input_error('unknown_tier', "'tail'", "'dig', 'paw'", option='tiers'):
        read_events(path, {'tiers': ['tail']})


def test_unaligned_annotation_is_rejected(write_edited):
    with raises_input_error('unaligned_annotation', "'dig'", location='a.eaf:8', option='tiers'):
        read_events(write_edited(' TIME_VALUE="1899"', ''))


def test_circular_reference_is_rejected(write_edited):
    with raises_input_error('circular_reference', location='a.eaf:10'):
        read_events(write_edited('_REF="a1"', '_REF="a2"'))


def test_symbolic_subdivision_is_unaligned(write_edited):
    document_end = '</TIER>\n</ANNOTATION_DOCUMENT>'
    second_annotation = (
        '<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a3" ANNOTATION_REF="a1" '
        'PREVIOUS_ANNOTATION="a2"><ANNOTATION_VALUE>right</ANNOTATION_VALUE></REF_ANNOTATION>'
        '</ANNOTATION>'
    )
    path = write_edited(document_end, second_annotation + document_end)
    assert collect_errors(path) == [
        ('a.eaf:10', 'unaligned_annotation', 'tiers'),
        ('a.eaf:11', 'unaligned_annotation', 'tiers'),
    ]
    assert read_rows(path, tiers=['dig']) == [('a.mp4', 0.5, 2.399, 'dig')]


def test_missing_value_in_labeled_tier_is_rejected(write_edited):
    path = write_edited('</TIER>\n<TIER TIER_ID="paw">', '')
    assert collect_errors(path) == [('a.eaf:8', 'missing_label', 'columns')]
    assert read_rows(path, columns={'label': 'tier'}) == [('a.mp4', 0.5, 2.399, 'dig')]


@pytest.mark.parametrize(
    ('url_path', 'expected_video'),
    [
        ('C:/day 1/50%25.mp4', 'C:/day 1/50%25.mp4'),
        ('100%effort.mp4', '100%effort.mp4'),
        ('who?.mp4', 'who?.mp4'),
        ('a%20b.mp4', 'a b.mp4'),
    ],
)
def test_media_url_is_unescaped_only_if_escaped(write_edited, url_path, expected_video):
    assert read_segments(write_edited('a.mp4', url_path)).videos == [expected_video]


def test_additional_linked_videos_are_counted(write_edited):
    path = write_edited('</HEADER>', '<MEDIA_DESCRIPTOR MEDIA_URL="file:///side.mp4"/></HEADER>')
    assert has_note(read_segments(path), ' 1 ', 'linked videos')


def test_directory_with_mixed_encodings_is_read(write_file, tmp_path):
    write_file(ELAN_DOCUMENT, 'a.eaf')
    second_document = ELAN_DOCUMENT.replace('a.mp4', 'b.mp4').replace('UTF-8', 'UTF-16')
    write_file(second_document.encode('utf-16'), 'b.eaf')
    assert [row[0] for row in read_rows(tmp_path, tiers='dig')] == ['a.mp4', 'b.mp4']
