"""The fixed input on which the official code of LACP and HR-Pro gave the pinned values."""

import numpy as np

CLASS_COUNT = 3
FEATURE_WIDTH = 8
# Each video's length, and its (snippet, class) points.
VIDEOS = [
    (61, [(5, 0), (18, 1), (30, 0), (41, 1), (41, 2), (55, 0)]),
    (37, [(0, 2), (14, 2), (15, 2), (35, 1)]),
]


def make_array(seed, *shape):
    """Return uniform values in [-1, 1), from a generator whose stream is frozen."""
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


def make_scores(video_index):
    """Return noisy (T, C + 1) scores, whose classes are high around their points."""
    length, points = VIDEOS[video_index]
    logits = make_array(video_index, length, CLASS_COUNT + 1) * 1.5 - 3
    for snippet, label in points:
        logits[:, label] += 7 * np.exp(-(((np.arange(length) - snippet - 1) / 4) ** 2))
    logits[:, -1] += 2 - logits[:, :-1].max(1)
    return 1 / (1 + np.exp(-logits))


def make_features(video_index):
    return make_array(10 + video_index, VIDEOS[video_index][0], FEATURE_WIDTH)


def fill_weights(modules):
    """Fill each module's parameters with fixed values, in order."""
    parameters = [parameter for module in modules for parameter in module.parameters()]
    for seed, parameter in enumerate(parameters):
        parameter.data.copy_(
            parameter.new_tensor(make_array(100 + seed, parameter.numel())).view_as(parameter)
        )
