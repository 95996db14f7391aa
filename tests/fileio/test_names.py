import pytest

from mmspl.fileio.names import NameIndex, normalize_label
from tests.assertions import raises_input_error

INDEX = NameIndex(['day1/cam', 'day2/cam', 'trial1.5', 'trial1', '007', 'Café.mp4', 'aB', 'Ab'])


@pytest.mark.parametrize(
    ('name', 'expected'),
    [
        ('D:\\study\\Day1\\CAM.MOV', 'day1/cam'),
        ('./day2/cam.mp4.npy', 'day2/cam'),
        ('day3/cam', None),
        ('trial1.5.avi', 'trial1.5'),
        ('trial1.6', None),
        ('videos/007.mp4', '007'),
        ('7', None),
        (' cafe\u0301 ', 'Café.mp4'),
        ('aB.mp4', 'aB'),
    ],
)
def test_find_name_ignores_case_extension_and_extra_directories(name, expected):
    assert INDEX.find_name(name) == expected


@pytest.mark.parametrize(
    ('name', 'candidates'), [('cam.mp4', ['day1/cam', 'day2/cam']), ('ab', ['aB', 'Ab'])]
)
def test_find_name_rejects_ambiguous_name(name, candidates):
    with raises_input_error('ambiguous_video', *candidates):
        INDEX.find_name(name)


def test_resolve_name_suggests_closest_name():
    with raises_input_error('unknown_video', "'trial1.5'"):
        INDEX.resolve_name('videos/trail1.5.mp4')


def test_match_names_rejects_two_videos_that_match_one_name():
    locations = {'day1/cam': 'points.csv:2', 'day2/cam': 'points.csv:3'}
    with raises_input_error(
        'conflicting_video_names', 'day1/cam', location='points.csv:3', option='ignore_folders'
    ):
        NameIndex(['cam']).match_names(locations, locations.get)


def test_normalize_label_merges_spellings():
    spellings = ('Pick_up', 'pick  up.', '\uff50ick up\u200b')
    assert set(map(normalize_label, spellings)) == {'pick up'}
    assert normalize_label('3.0') == normalize_label('3') != normalize_label('30')
