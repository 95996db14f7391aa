import os
import shutil

import numpy as np
import pytest

from mmspl.apis.extract import extract, make_extractor
from mmspl.cli import main
from mmspl.fileio.features import read_sidecar, sidecar
from tests.video.networks import BACKBONES
from tests.video.rendering import draw_clock, make_frame_times, write_video

NAMES = ['a', 'b.take2', 'day2/a']


def make_small_extractor(**options):
    return make_extractor(BACKBONES['image'][0], random_weights=True, size=32, **options)


def run_extract(video_directory, output_directory, *flags):
    arguments = [str(video_directory), '--out', str(output_directory), '--backbone', 'resnet18']
    return main(['extract', *arguments, *flags])


@pytest.fixture
def video_directory(tmp_path):
    for duration, name in enumerate(NAMES, 2):
        path = tmp_path / 'videos' / f'{name}.mp4'
        write_video(path, draw_clock, make_frame_times(duration), movflags='faststart')
    return tmp_path / 'videos'


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / 'features'


def test_extract_command_continues_after_invalid_videos(video_directory, output_directory, capsys):
    (video_directory / 'empty.mp4').touch()
    (video_directory / 'notes.mp4').write_text('not a video')
    (video_directory / 'link.mp4').symlink_to('absent.mp4')
    content = (video_directory / 'day2/a.mp4').read_bytes()
    (video_directory / '0-partial.mp4').write_bytes(content[: len(content) * 4 // 5])
    flags = ['--size', '48x32', '--snippet-seconds', '0.25', '--region', '0', '0', '0.5', '1']
    assert run_extract(video_directory, output_directory, *flags) == 1
    stdout, stderr = capsys.readouterr()
    for value in ('0.25 s', 'about 0:00:', 'kB', '3 extracted', '4 failed'):
        assert value in stdout
    for name in ('empty', 'notes', 'absent', '0-partial'):
        assert f'{name}.mp4' in stderr
    filenames = {
        path.relative_to(output_directory).as_posix() for path in output_directory.rglob('*.*')
    }
    assert filenames == {name + suffix for name in NAMES for suffix in ('.npy', '.json')}
    assert np.load(output_directory / 'b.take2.npy').shape == (12, 512)
    metadata = read_sidecar(output_directory / 'b.take2.npy')
    assert metadata['time_base'] == dict(stride=0.25, window=0.25, offset=0)
    assert metadata['extractor']['sampling']['size'] == [48, 32]

    (video_directory / '0-partial.mp4').write_bytes(content)
    run_extract(video_directory, output_directory, *flags)
    assert '1 extracted' in capsys.readouterr().out
    np.testing.assert_array_equal(
        np.load(output_directory / '0-partial.npy'), np.load(output_directory / 'day2/a.npy')
    )


def test_extract_prints_nothing(video_directory, output_directory, capsys):
    assert extract(video_directory, output_directory, make_extractor('motion')).written == NAMES
    assert capsys.readouterr() == ('', '')


def test_extract_recomputes_only_outdated_features(video_directory, output_directory, tmp_path):
    extractor = make_small_extractor()
    assert extract(video_directory, output_directory, extractor).written == NAMES
    assert extract(video_directory, output_directory, extractor).skipped == NAMES
    copy_directory = shutil.copytree(video_directory, tmp_path / 'copy', copy_function=shutil.copy)
    assert extract(copy_directory, output_directory, extractor).skipped == NAMES

    # New content with the same size and modification time.
    video_path = copy_directory / 'a.mp4'
    status = video_path.stat()
    video_path.write_bytes(video_path.read_bytes().replace(b'Lavf', b'Lavg'))
    os.utime(video_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert extract(copy_directory, output_directory, extractor).written == ['a']

    features_path = output_directory / 'a.npy'
    features_path.write_bytes(features_path.read_bytes()[:-64])
    (output_directory / 'b.take2.npy').unlink()
    assert extract(copy_directory, output_directory, extractor).written == ['a', 'b.take2']

    for other_extractor in (
        make_small_extractor(snippet_seconds=0.25),
        make_small_extractor(region=(0, 0, 1, 0.5)),
        extractor,
    ):
        assert extract(copy_directory, output_directory, other_extractor).written == NAMES
    extractor.identity['digest'] = 'other digest'
    assert extract(copy_directory, output_directory, extractor).written == NAMES


def test_extract_requires_force_to_replace_unrelated_files(video_directory, output_directory):
    extractor = make_small_extractor()
    extract(video_directory / 'a.mp4', output_directory, extractor)
    (output_directory / 'b.take2.json').write_text('{"my": "annotations"}')
    original_contents = {path: path.read_bytes() for path in output_directory.iterdir()}
    inputs = [video_directory / 'day2', video_directory / 'b.take2.mp4']

    errors = extract(inputs, output_directory, extractor).errors
    assert (errors['a'].code, errors['a'].option) == ('feature_source_mismatch', 'force')
    assert errors['b.take2'].code == 'output_exists'
    assert errors['b.take2'].location.endswith('b.take2.json')
    assert {path: path.read_bytes() for path in output_directory.iterdir()} == original_contents
    assert extract(inputs, output_directory, extractor, force=True).written == ['a', 'b.take2']


def test_extract_recovers_from_crash_before_sidecar(video_directory, output_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError('No space left on device')

    extractor = make_small_extractor()
    with monkeypatch.context() as patch, pytest.raises(OSError, match='No space'):
        patch.setattr(sidecar, 'write_text', raise_disk_full)
        extract(video_directory, output_directory, extractor)
    assert (output_directory / 'a.npy').exists()
    assert not (output_directory / 'a.json').exists()
    assert extract(video_directory, output_directory, extractor).written == NAMES


@pytest.mark.parametrize(
    ('rank_variable', 'world_size_variable', 'flags'),
    [('RANK', 'WORLD_SIZE', []), ('SLURM_PROCID', 'SLURM_NTASKS', ['--launcher', 'slurm'])],
)
def test_extract_command_shards_videos_across_ranks(
    video_directory, tmp_path, monkeypatch, rank_variable, world_size_variable, flags
):
    monkeypatch.setenv(world_size_variable, '2')
    shard_sizes = []
    for rank in ('0', '1'):
        monkeypatch.setenv(rank_variable, rank)
        assert run_extract(video_directory, tmp_path / rank, '--size', '32', *flags) == 0
        shard_sizes.append(len(list((tmp_path / rank).rglob('*.npy'))))
    assert shard_sizes == [2, 1]
    merged_directory = shutil.copytree(tmp_path / '1', tmp_path / '0', dirs_exist_ok=True)
    extractor = make_extractor('resnet18', size=32)
    assert extract(video_directory, merged_directory, extractor).skipped == NAMES
