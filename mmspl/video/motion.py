"""Motion features from optical flow and brightness changes, with no learned parameters.

Speeds are in image sides per second and time constants are in seconds, so the features do not
depend on the frame rate or the resolution.
"""

import math

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from mmspl.structures.array_types import Float32Array, FloatArray
from mmspl.video.decoding import TimedFrames, VideoFile
from mmspl.video.frame_transform import FrameTransform, Image, read_orientation
from mmspl.video.sampling import ClipSampling

# Stored in checkpoints. Any change to the features needs a new version, and the old one must stay.
VERSION = 1

_IMAGE_SIZE = 128  # Pixels along each side of the analyzed images.
_MAP_SIZE = 16  # Cells along each side of a motion map.
_CELL_CENTERS = (np.arange(_MAP_SIZE) + 0.5) / _MAP_SIZE
_FIXED_GRID_SIZES = (4, 2, 1)
_SALIENCY_GRID_SIZE = 3
_BIN_COUNT = sum(size**2 for size in (*_FIXED_GRID_SIZES, _SALIENCY_GRID_SIZE))

_DIRECTION_COUNT = 8
_ANGLES = np.arange(_DIRECTION_COUNT) * np.pi / 4
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)  # (2, 8)
_CHANNEL_COUNT = _DIRECTION_COUNT + 2  # Speeds, brightness increase and brightness decrease.
FEATURE_WIDTH = _BIN_COUNT * _CHANNEL_COUNT + _DIRECTION_COUNT

# Seconds between compared frames. Frames of a faster video are skipped, and a frame that is
# displayed for longer than the maximum counts as static until that long before its end.
_MIN_FRAME_INTERVAL = 1 / 36
_MAX_FRAME_INTERVAL = 1.0
# Time constants of the exponential moving averages, in seconds.
_BRIGHTNESS_TIME_CONSTANT = 0.08
_SALIENCY_TIME_CONSTANT = 0.4
# Noise levels of a compressed, static scene.
_SPEED_NOISE = 0.01  # Image sides per second.
_BRIGHTNESS_NOISE = 0.003  # Fraction of the range from black to white.
_ACTIVITY_NOISE = _SPEED_NOISE * _BRIGHTNESS_NOISE
_FEATURE_NOISE = np.r_[
    np.tile([_SPEED_NOISE] * _DIRECTION_COUNT + [_BRIGHTNESS_NOISE] * 2, _BIN_COUNT),
    [_SPEED_NOISE] * _DIRECTION_COUNT,
]


class MotionTracker:
    """Computes one video's motion features while it is decoded. No frames are retained.

    Each feature is ``log(1 + mean / noise)``, with the mean taken over the snippet's duration. For
    each spatial bin there are 10: the speed in 8 directions after subtracting camera motion, the
    brightness increase and the brightness decrease. The bins are 4 x 4, 2 x 2 and 1 x 1 grids over
    the image, and a 3 x 3 grid that follows the saliency. The camera's 8 speeds come last.

    Args:
        video: The open video.
        sampling: The snippet grid and the region of interest.

    Attributes:
        saliency: (16, 16) weights, which are high where motion occurred most recently. Each update
            creates a new array.
    """

    def __init__(self, video: VideoFile, sampling: ClipSampling) -> None:
        self.saliency = np.full((_MAP_SIZE, _MAP_SIZE), _ACTIVITY_NOISE, np.float32)
        self._video = video
        self._sampling = sampling
        self._transform = FrameTransform(
            (_IMAGE_SIZE, _IMAGE_SIZE), sampling.region, antialias=True, grayscale=True
        )
        self._optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._optical_flow.setFinestScale(1)
        self._snippet_features: list[NDArray[np.float16]] = []
        # Time-weighted sums of the current snippet, up to `_accumulated_time`.
        self._accumulated_time = 0.0
        self._map_sum = np.zeros((_MAP_SIZE, _MAP_SIZE, _CHANNEL_COUNT), np.float32)
        self._camera_speed_sum = np.zeros(_DIRECTION_COUNT, np.float32)

    def iter_frames(self) -> TimedFrames:
        """Yield the video's frames, updating the features and the saliency before each."""
        frames = self._video.iter_frames()
        previous_time, frame = next(frames)
        previous_image = self._transform(frame)
        pixel_size = self._compute_pixel_size(frame)
        mean_image = previous_image.astype(np.float32)
        motion_map = np.zeros_like(self._map_sum)
        camera_speeds = np.zeros_like(self._camera_speed_sum)
        yield previous_time, frame

        for time, frame in frames:
            if time - previous_time >= _MIN_FRAME_INTERVAL:
                image = self._transform(frame)
                interval = min(time - previous_time, _MAX_FRAME_INTERVAL)
                speeds, camera_speeds = self._compute_speeds(
                    previous_image, image, pixel_size / np.float32(interval)
                )
                difference = image - mean_image
                mean_image -= math.expm1(-interval / _BRIGHTNESS_TIME_CONSTANT) * difference
                changes = _compute_brightness_changes(difference)
                self._update_saliency(speeds.sum(axis=2) * changes.sum(axis=2), interval)
                motion_map = np.dstack([speeds, changes])
                self._accumulate_until(time - interval, 0, 0)
                self._accumulate_until(time, motion_map, camera_speeds)
                previous_time, previous_image = time, image
            yield time, frame

        # Extrapolate the last motion, then complete the last snippet with none.
        self._accumulate_until(previous_time + _MAX_FRAME_INTERVAL, motion_map, camera_speeds)
        self._accumulate_until(self._video.end_time + self._sampling.stride, 0, 0)

    def get_features(self) -> NDArray[np.float16]:
        """Return the (T, FEATURE_WIDTH) features, after ``iter_frames`` is exhausted."""
        snippet_count = self._sampling.count_snippets(self._video.end_time)
        return np.array(self._snippet_features[:snippet_count])

    def _compute_pixel_size(self, frame: av.VideoFrame) -> Float32Array:
        """Return a pixel's width and height, in sides of a square with the region's area."""
        sample_aspect_ratio = float(self._video.stream.sample_aspect_ratio or 1)
        aspect_ratio = frame.width * sample_aspect_ratio / frame.height
        if read_orientation(frame).is_transposed:
            aspect_ratio = 1 / aspect_ratio
        left, top, right, bottom = self._sampling.region
        aspect_ratio = aspect_ratio * (right - left) / (bottom - top)
        return (np.sqrt([aspect_ratio, 1 / aspect_ratio]) / _IMAGE_SIZE).astype(np.float32)

    def _compute_speeds(
        self, previous_image: Image, image: Image, flow_to_speed: Float32Array
    ) -> tuple[Float32Array, Float32Array]:
        """Return the (16, 16, 8) speeds relative to the camera, and the camera's (8,) speeds."""
        flow = self._optical_flow.calc(previous_image, image, None)  # type: ignore[call-overload]
        flow = _downsample_map(flow, 2 * _MAP_SIZE)
        vectors = flow.reshape(-1, 2)
        camera_flow = np.sort(vectors, axis=0)[len(vectors) // 2]  # The median.
        projection = flow_to_speed[:, None] * _DIRECTIONS
        speeds = np.maximum((flow - camera_flow) @ projection, 0)
        return _downsample_map(speeds, _MAP_SIZE), np.maximum(camera_flow @ projection, 0)

    def _update_saliency(self, activity: Float32Array, interval: float) -> None:
        # The decay is gated by the current activity, so the saliency stays on a motionless actor.
        gate = float(activity.mean() / (activity.mean() + _ACTIVITY_NOISE))
        weight = -math.expm1(-gate * interval / _SALIENCY_TIME_CONSTANT)
        self.saliency = (1 - weight) * self.saliency + weight * (activity + _ACTIVITY_NOISE)

    def _accumulate_until(
        self, end_time: float, motion_map: NDArray | float, camera_speeds: NDArray | float
    ) -> None:
        """Integrate constant values up to ``end_time``, finishing each snippet that ends."""
        stride = self._sampling.stride
        while self._accumulated_time < end_time:
            snippet_end_time = (len(self._snippet_features) + 1) * stride
            step_end_time = min(end_time, snippet_end_time)
            weight = (step_end_time - self._accumulated_time) / stride
            self._map_sum += weight * motion_map
            self._camera_speed_sum += weight * camera_speeds
            self._accumulated_time = step_end_time
            if step_end_time == snippet_end_time:
                self._finish_snippet()

    def _finish_snippet(self) -> None:
        bin_means = _pool_motion_map(self._map_sum, self.saliency)
        means = np.concatenate([*bin_means, self._camera_speed_sum], axis=None)
        self._snippet_features.append(np.log1p(means / _FEATURE_NOISE).astype(np.float16))
        self._map_sum[:] = 0
        self._camera_speed_sum[:] = 0


def _compute_brightness_changes(difference: Float32Array) -> Float32Array:
    """Return the (16, 16, 2) mean positive and negative parts of an image difference, in [0, 1].

    They capture what optical flow misses: objects that appear, light up, or are too small or fast.
    """
    magnitude = _downsample_map(np.abs(difference), _MAP_SIZE)
    mean = _downsample_map(difference, _MAP_SIZE)
    return np.dstack([magnitude + mean, magnitude - mean]).clip(0) / (2 * 255)


def _pool_motion_map(motion_map: Float32Array, saliency: Float32Array) -> list[NDArray]:
    """Return the (size, size, channels) means on each fixed grid and on the saliency grid."""
    fixed_grid_means = [
        motion_map.reshape(size, _MAP_SIZE // size, size, _MAP_SIZE // size, -1).mean(axis=(1, 3))
        for size in _FIXED_GRID_SIZES
    ]
    row_weights = _compute_band_weights(saliency.sum(axis=1))
    column_weights = _compute_band_weights(saliency.sum(axis=0))
    return [*fixed_grid_means, column_weights @ np.tensordot(row_weights, motion_map, 1)]


def _compute_band_weights(marginal: Float32Array) -> FloatArray:
    """Return (3, 16) Gaussian weights at mean - std, mean and mean + std of a (16,) marginal."""
    probabilities = marginal / marginal.sum()
    mean = probabilities @ _CELL_CENTERS
    std = max(math.sqrt(probabilities @ (_CELL_CENTERS - mean) ** 2), 1 / _MAP_SIZE)
    offsets = (_CELL_CENTERS - mean) / std - np.linspace(-1, 1, _SALIENCY_GRID_SIZE)[:, None]
    weights = np.exp(-2 * offsets**2)
    return weights / weights.sum(axis=1, keepdims=True)


def _downsample_map(values: NDArray, size: int) -> NDArray:
    return cv2.resize(values, (size, size), interpolation=cv2.INTER_AREA)
