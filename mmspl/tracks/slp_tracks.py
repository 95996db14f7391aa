"""SLEAP's native ``.slp`` files, read with sleap-io."""

from pathlib import Path

import numpy as np

from mmspl.fileio.hdf5 import open_hdf5

from .hdf5_tracks import validate_dataset_size
from .poses import Poses, build_sleap_poses
from .validation import TrackFileError, to_frame_indices, validate_track_size


def read_slp_tracks(path: Path) -> Poses:
    """Return the poses of a single-video project. A user's correction replaces the prediction."""
    try:
        import sleap_io
        from sleap_io.io.utils import read_hdf5_dataset
    except ImportError:
        raise TrackFileError(
            "reading .slp files requires sleap-io: pip install 'mmspl[sleap]'. Alternatively, use "
            "SLEAP's analysis file (File > Export Analysis HDF5).",
            code='missing_dependency',
        ) from None

    absolute_path = str(path.absolute())  # sleap-io would download a path that resembles a URL.
    with open_hdf5(path) as file:
        for node in file.values():
            validate_dataset_size(node)
        labels = sleap_io.load_slp(absolute_path, open_videos=False, lazy=True)
        frame_table = read_hdf5_dataset(absolute_path, 'frames')
    frame_indices = to_frame_indices(frame_table['frame_idx'])
    video_indices = np.unique(frame_table['video'])
    if len(video_indices) > 1:
        raise TrackFileError(
            f'contains {len(video_indices)} videos. Export one analysis file per video (File > '
            'Export Analysis HDF5 > All Videos).',
            code='multiple_videos',
        )
    video = labels.videos[int(video_indices[0])]
    parts = labels.skeletons[-1].node_names
    frame_count = max(len(video), frame_indices.max() + 1)
    instance_counts = frame_table['instance_id_end'] - frame_table['instance_id_start']
    validate_track_size(frame_count, int(instance_counts.max()), len(parts))

    keypoints = labels.numpy(video, untracked=True, return_confidence=True)
    # This (frames, A, K, 3) array ends with the video, but may start at the first detection.
    first_frame = frame_count - len(keypoints)
    # It also has coordinates for the keypoints that a user marked as not visible.
    for frame in labels.user_labeled_frames:
        frame_keypoints = keypoints[frame.frame_idx - first_frame]
        for pose, instance in zip(frame_keypoints, frame.user_instances, strict=False):
            pose[~instance.points['visible']] = np.nan
    frame_numbers = np.arange(first_frame, frame_count).repeat(keypoints.shape[1])
    return build_sleap_poses(parts, frame_numbers, keypoints, frame_count)
