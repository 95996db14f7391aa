import sys

import h5py
import numpy as np
import pytest

from mmspl.extraction import TrackProbe
from mmspl.fileio.names import NameIndex
from mmspl.tracks.track_files import find_tracks, read_tracks
from mmspl.tracks.validation import TrackFileError
from tests.assertions import raises_input_error
from tests.tracks.synthetic_tracks import (
    PARTS,
    SCORER,
    build_columns,
    simulate_animals,
    write_deeplabcut_csv,
    write_deeplabcut_fixed,
    write_deeplabcut_table,
    write_sleap_analysis,
    write_sleap_csv,
    write_sleap_project,
)

WRITERS = {
    'a.csv': write_deeplabcut_csv,
    'table.h5': write_deeplabcut_table,
    'fixed.H5': write_deeplabcut_fixed,
    'a.analysis.h5': write_sleap_analysis,
    'a.analysis.csv': write_sleap_csv,
    'a.slp': write_sleap_project,
}


def assert_rejected(path, code, *values, line=None):
    location = path if line is None else f'{path}:{line}'
    with raises_input_error(code, *values, location=location):
        read_tracks(path)


@pytest.mark.parametrize('animal_count', [1, 2])
@pytest.mark.parametrize('name', WRITERS)
def test_every_format_reads_same_poses(tmp_path, name, animal_count):
    keypoints = simulate_animals(1, animals=animal_count)
    keypoints[:4] = np.nan  # Frame indices still start at the video's first frame.
    keypoints[9, -1, 1] = keypoints[20] = np.nan
    poses = read_tracks(WRITERS[name](tmp_path / name, keypoints))
    assert (poses.skeleton.parts, poses.skeleton.landmarks) == (PARTS, ())
    np.testing.assert_array_equal(poses.animals, keypoints)


@pytest.mark.parametrize('name', WRITERS)
def test_read_tracks_rejects_truncated_file(tmp_path, name):
    path = WRITERS[name](tmp_path / name, simulate_animals(1))
    path.write_bytes(path.read_bytes()[:-100])
    if path.suffix == '.csv':
        assert_rejected(path, 'truncated_row', line=len(path.read_text().splitlines()))
    else:
        assert_rejected(path, 'corrupt_file')


SPREADSHEET_EDITS = {
    'decimal_comma': lambda text: text.replace(',', ';').replace('.', ',').encode('utf-8-sig'),
    'utf16_tabs': lambda text: text.replace(',', '\t').replace('\n', '\r\n').encode('utf-16'),
    'title_and_padding': lambda text: ('Rats\n\n' + text.replace('\n', ',,\n') + ',,,\n').encode(),
    'leading_column': lambda text: ''.join(
        f'\nchecked,{row}' for row in text.splitlines()
    ).encode(),
    'na_and_spaces': lambda text: text.replace(',,', ',NA,').replace(',', ', ').encode(),
    'reversed_rows': lambda text: '\n'.join(
        text.split('\n')[:4] + text.split('\n')[:3:-1]
    ).encode(),
}


@pytest.mark.parametrize('edit', SPREADSHEET_EDITS)
def test_read_tracks_accepts_csv_saved_by_spreadsheet(tmp_path, edit):
    keypoints = simulate_animals(1)
    keypoints[3, 1, 1, :2] = np.nan
    path = write_deeplabcut_csv(tmp_path / 'a.csv', keypoints)
    path.write_bytes(SPREADSHEET_EDITS[edit](path.read_text()))
    np.testing.assert_array_equal(read_tracks(path).animals, keypoints)


@pytest.mark.parametrize(
    ('old', 'new', 'code', 'values', 'line'),
    [
        ('\n7,', '\n7,x', 'invalid_number', ["'x", 'column 2'], 12),
        ('\n7,', '\n6,', 'duplicate_frame', ['frame 6'], None),
        ('\n7,', '\n,', 'missing_value', [], 12),
        ('\n7,', '\n7.5,', 'invalid_frame_number', ['7.5'], None),
        ('\n7,', '\n1e12,', 'limit_exceeded', ['10,000,000'], None),
        ('\n0,', '\nlabeled-data/a/img0.png,', 'tracker_training_data', [], None),
        ('coords,x,y', 'coords,x,w', 'missing_column', ['column y', "'rat0 nose'"], None),
        ('back', 'nose', 'duplicate_column', ["'rat0 nose x'"], None),
        ('back', 'Nose', 'duplicate_body_part', ["'nose'"], None),
        (
            'likelihood,x,y,likelihood',
            'likelihood,x2,y2,likelihood2',
            'unassigned_peaks',
            ['x2'],
            None,
        ),
        ('coords', 'axes', 'unknown_track_format', [], None),
    ],
)
def test_read_tracks_rejects_invalid_csv(tmp_path, old, new, code, values, line):
    path = write_deeplabcut_csv(tmp_path / 'a.csv', simulate_animals(1))
    path.write_text(path.read_text().replace(old, new))
    assert_rejected(path, code, *values, line=line)


def test_invalid_content_raises_track_file_error(tmp_path):
    path = write_deeplabcut_csv(tmp_path / 'a.csv', simulate_animals(1) * np.nan)
    with pytest.raises(TrackFileError) as caught:
        read_tracks(path)
    assert (caught.value.code, caught.value.location) == ('no_animals', str(path))


@pytest.mark.parametrize(
    ('name', 'statistic'),
    [('Total', np.sum), ('', np.sum), ('Summe', np.sum), ('', np.mean), ('track_0 Max', np.max)],
)
@pytest.mark.parametrize('tracker', ['SLEAP', 'DeepLabCut'])
def test_read_tracks_rejects_totals_row(tmp_path, tracker, name, statistic):
    path, keypoints = tmp_path / 'a.csv', simulate_animals(0.5)
    if tracker == 'SLEAP':
        lines = write_sleap_csv(path, keypoints).read_text().splitlines()
        data_lines = lines[1:]
    else:  # Add an empty first column for the row's name.
        text = write_deeplabcut_csv(path, keypoints).read_text()
        lines = [f',{line}' for line in text.splitlines()]
        data_lines = lines[4:]
    values = np.array([line.split(',')[1:] for line in data_lines], float)
    totals_line = ','.join([name, *map(str, statistic(values, 0).round(1))])
    path.write_text('\n'.join([*lines, totals_line]))
    assert_rejected(path, 'totals_row', line=len(lines) + 1)


def test_stationary_track_named_max_is_not_totals_row(tmp_path):
    keypoints = simulate_animals(1)[:1].repeat(30, axis=0)
    path = write_sleap_csv(tmp_path / 'a.csv', keypoints)
    path.write_text(path.read_text().replace('track_0', 'Max'))
    np.testing.assert_array_equal(read_tracks(path).animals, keypoints)


def test_unique_parts_become_landmarks_and_empty_individuals_are_dropped(tmp_path):
    keypoints = simulate_animals(1, animals=4)
    keypoints[:, 1], keypoints[:, 3] = np.nan, -1
    columns = build_columns(keypoints)
    columns += [(SCORER, 'single', 'lever', axis) for axis in ('x', 'y', 'likelihood')]
    rows = np.hstack([keypoints.reshape(30, -1), np.tile([5, 6, 1], (30, 1))])
    poses = read_tracks(write_deeplabcut_csv(tmp_path / 'a.csv', rows, columns))
    assert poses.skeleton.landmarks == ('lever',)
    assert (poses.landmarks == [5, 6, 1]).all()
    np.testing.assert_array_equal(poses.animals, keypoints[:, ::2])


def test_fragmented_tracks_and_false_detections_add_no_animals(tmp_path):
    keypoints = simulate_animals(2)
    tracks = np.full((60, 5, 3, 3), np.nan, np.float32)
    tracks[:30, 1:3], tracks[30:, 3:] = keypoints[:30], keypoints[30:]
    tracks[10:16, 0, 0] = 9, 9, 0.3
    poses = read_tracks(write_sleap_analysis(tmp_path / 'a.h5', tracks))
    np.testing.assert_array_equal(poses.animals, keypoints)


def test_briefly_present_animal_is_retained(tmp_path):
    keypoints = simulate_animals(400)
    keypoints[:6000, 1] = keypoints[6400:, 1] = np.nan
    poses = read_tracks(write_deeplabcut_table(tmp_path / 'a.h5', keypoints))
    np.testing.assert_array_equal(poses.animals, keypoints)


def test_read_tracks_accepts_very_long_header_lines(tmp_path):
    keypoints = simulate_animals(0.1, animals=10, parts=39)
    path = write_deeplabcut_csv(tmp_path / 'a.csv', keypoints, parts=range(39))
    path.write_text(path.read_text().replace(SCORER, SCORER * 3))
    np.testing.assert_array_equal(read_tracks(path).animals, keypoints)


def test_analysis_file_is_read_in_any_axis_order(tmp_path):
    import sleap_io

    keypoints = simulate_animals(1, animals=1)
    labels = sleap_io.load_slp(str(write_sleap_project(tmp_path / 'a.slp', keypoints)), False)
    for order in (dict(preset='standard'), dict(track_dim=0, xy_dim=1, frame_dim=2, node_dim=3)):
        sleap_io.save_analysis_h5(labels, str(tmp_path / 'a.h5'), **order)
        np.testing.assert_array_equal(read_tracks(tmp_path / 'a.h5').animals, keypoints)


def test_slp_correction_replaces_only_its_prediction(tmp_path):
    import sleap_io

    keypoints = simulate_animals(1)
    labels = sleap_io.load_slp(str(write_sleap_project(tmp_path / 'a.slp', keypoints)), False)
    keypoints[5, 0] += 3, 3, 0.1
    keypoints[5, 0, 1, :2] = np.nan  # Marked as not visible.
    prediction = labels[5].instances[0]
    correction = sleap_io.Instance.from_numpy(
        keypoints[5, 0, :, :2], prediction.skeleton, from_predicted=prediction
    )
    correction.points['xy'][1] = 7, 7
    labels[5].instances.append(correction)
    sleap_io.save_slp(labels, str(tmp_path / 'b.slp'))
    positions = read_tracks(tmp_path / 'b.slp').animals[5, ..., :2]
    np.testing.assert_array_equal(positions[np.argsort(positions[:, 0, 0])], keypoints[5, ..., :2])


def write_repeated_track(path, offset):
    """Write one animal's SLEAP rows twice, and return the second copy, which has the offset."""
    keypoints = simulate_animals(1, animals=1)
    shifted = keypoints + np.float32(offset)
    first_text = write_sleap_csv(path, keypoints).read_text()
    _, _, second_rows = write_sleap_csv(path, shifted).read_text().partition('\n')
    path.write_text(first_text + second_rows)
    return shifted


@pytest.mark.parametrize('offset', [(0, 0, 0), (3, 3, np.nan)], ids=['copy', 'correction'])
def test_sleap_csv_copy_or_correction_replaces_row(tmp_path, offset):
    expected = write_repeated_track(tmp_path / 'a.csv', offset)
    np.testing.assert_array_equal(read_tracks(tmp_path / 'a.csv').animals, expected)


def test_sleap_csv_rejects_two_predictions_of_one_track(tmp_path):
    write_repeated_track(tmp_path / 'a.csv', (3, 3, 0))
    assert_rejected(tmp_path / 'a.csv', 'duplicate_track', "'track_0'", 'frame 0')


def test_sleap_csv_untracked_rows_are_separate_animals(tmp_path):
    path = tmp_path / 'a.csv'
    text = write_sleap_csv(path, simulate_animals(1)).read_text()
    path.write_text(text.replace('track_0', '').replace('track_1', ''))
    assert read_tracks(path).animals.shape[1] == 2


def test_sleap_csv_rejects_untracked_rows_of_two_videos(tmp_path):
    path = tmp_path / 'a.csv'
    write_repeated_track(path, (3, 3, 0))
    path.write_text(path.read_text().replace('track_0', ''))
    assert_rejected(path, 'multiple_videos', 'frame 0')


def test_slp_rejects_multiple_videos_and_sparse_frames(tmp_path):
    keypoints = simulate_animals(3)
    path = write_sleap_project(tmp_path / 'multiple.slp', keypoints, video_count=2)
    assert_rejected(path, 'multiple_videos', '2 videos')
    keypoints[np.arange(90) % 40 > 0] = np.nan
    assert_rejected(write_sleap_project(tmp_path / 'sparse.slp', keypoints), 'sparse_frames')


def test_slp_requires_sleap_io(tmp_path, monkeypatch):
    (tmp_path / 'a.slp').touch()
    monkeypatch.setitem(sys.modules, 'sleap_io', None)
    assert_rejected(tmp_path / 'a.slp', 'missing_dependency', 'mmspl[sleap]')


def test_pickled_attribute_executes_no_code(tmp_path):
    marker = tmp_path / 'marker'
    payload = f'cos\nmkdir\n(V{marker}\ntR.'.encode()
    path = write_deeplabcut_table(tmp_path / 'a.h5', simulate_animals(1), payload)
    assert_rejected(path, 'corrupt_file', 'os.mkdir')
    assert not marker.exists()


def test_read_tracks_rejects_oversized_dataset(tmp_path):
    path = write_deeplabcut_fixed(tmp_path / 'a.h5', simulate_animals(1))
    with h5py.File(path, 'r+') as file:
        del file['tracks/block0_values']
        file.create_dataset('tracks/block0_values', (10**9, 18), 'f8', chunks=True)
    assert_rejected(path, 'limit_exceeded', 'block0_values')


@pytest.mark.parametrize(
    ('file_name', 'video_name'),
    [
        (f'12{SCORER}_el_filtered.csv', '12'),
        (f'my_DLC_trial.2{SCORER}.h5', 'my_DLC_trial.2'),
        ('12DeepCut_resnet50_reachAug30shuffle1_500.h5', '12'),
        ('12DLC_HrnetW32_ratsJan1shuffle1_detector_best-20_snapshot_best-10.h5', '12'),
        ('12_superanimal_topviewmouse_hrnet_w32.h5', '12'),
        ('12.mp4.predictions.slp', '12'),
        ('12.mp4.230101_120000.predictions.slp', '12'),
        ('labels.v001.003_day.1.analysis.h5', 'day.1'),
        ('12.mp4.predictions.000_12.analysis.csv', '12'),
        ('12.analysis.h5', '12'),
        ('12.csv', '12'),
        ('12_DLC_3D.h5', '12'),
    ],
)
def test_find_tracks_names_file_after_its_video(tmp_path, file_name, video_name):
    (tmp_path / file_name).touch()
    assert list(find_tracks(tmp_path / file_name)) == [video_name]


def test_name_index_matches_video_track_file_and_labeled_video():
    index = NameIndex(['1', '12', 'day2/5'])
    names = ['12.mp4', f'12{SCORER}.csv', f'C:\\day2\\5{SCORER}_labeled.mp4', f'2{SCORER}.csv']
    assert list(map(index.find_name, names)) == ['12', '12', 'day2/5', None]


def test_find_tracks_selects_preferred_file_and_rejects_two_networks(tmp_path):
    expected = {'1': f'1{SCORER}_filtered.h5', '2': '2.predictions.000_2.analysis.h5', '3': '3.csv'}
    skipped = [f'1{SCORER}{end}' for end in ('.h5', '.csv', '_filtered.csv', '_skeleton.h5')]
    skipped += ['2.predictions.slp', 'CollectedData_me.h5', '1.mp4']
    for name in [*expected.values(), *skipped]:
        write_deeplabcut_csv(tmp_path / name, simulate_animals(0.1))
    (tmp_path / 'points.csv').write_text('video,time,label\n1,2,run\n')
    assert {name: path.name for name, path in find_tracks(tmp_path).items()} == expected

    (tmp_path / f'1{SCORER}0.h5').touch()
    with raises_input_error('duplicate_video_name', "'1'", f'1{SCORER}0.h5'):
        find_tracks(tmp_path)


@pytest.mark.parametrize(
    ('raw_suffix', 'final_suffix'),
    [
        (f'{SCORER}_filtered.h5', f'{SCORER}_el.csv'),
        (f'{SCORER}_bx.h5', f'{SCORER}_bx_filtered.csv'),
        (
            '_superanimal_quadruped_hrnet_w32_fasterrcnn_v2.h5',
            '_superanimal_quadruped_snapshot-hrnet_w32-004_snapshot-fasterrcnn_v2-004.h5',
        ),
    ],
)
def test_find_tracks_selects_last_processing_stage(tmp_path, raw_suffix, final_suffix):
    for suffix in (raw_suffix, final_suffix):
        (tmp_path / f'1{suffix}').touch()
    assert find_tracks(tmp_path) == {'1': tmp_path / f'1{final_suffix}'}


@pytest.mark.parametrize('video_count', [1, 2])
@pytest.mark.parametrize('csv_format', ['instances', 'frames', 'points', 'dlc'])
def test_sleap_io_csv_formats_are_read_or_rejected_by_name(tmp_path, csv_format, video_count):
    import sleap_io

    keypoints, path = simulate_animals(1), tmp_path / 'a.csv'
    project_path = write_sleap_project(tmp_path / 'a.slp', keypoints, video_count)
    sleap_io.save_csv(sleap_io.load_slp(str(project_path), False), str(path), format=csv_format)
    if csv_format in ('points', 'dlc'):
        assert_rejected(path, 'unsupported_sleap_export', repr(csv_format))
    elif video_count > 1:
        assert_rejected(path, 'multiple_videos', '2 videos')
    else:
        poses = read_tracks(path)
        assert poses.skeleton.parts == PARTS
        np.testing.assert_array_equal(poses.animals, keypoints)


def test_analysis_file_without_leading_frames_is_shifted_by_video_length(tmp_path):
    import sleap_io

    keypoints, path = simulate_animals(1, animals=1), tmp_path / 'a.h5'
    keypoints[:10] = np.nan
    labels = sleap_io.load_slp(str(write_sleap_project(tmp_path / 'a.slp', keypoints)), False)
    sleap_io.save_analysis_h5(labels, str(path), all_frames=False)
    with raises_input_error('unknown_first_frame', location=path):
        TrackProbe(30).read_info('a', path)

    labels.videos[0].backend_metadata['shape'] = (30, 64, 64, 1)
    sleap_io.save_analysis_h5(labels, str(path), all_frames=False)
    np.testing.assert_array_equal(read_tracks(path).animals, keypoints)
