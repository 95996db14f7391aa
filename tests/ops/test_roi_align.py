import numpy as np
import pytest
import torch

from mmspl.ops.roi_align import align_rois


def test_align_rois_gives_bin_centers_on_ramp_and_zero_outside():
    features = torch.arange(40.0)[:, None] + 0.5
    pooled = align_rois(features, np.array([[3.2, 33.2], [5, 6.5], [-9, -3]]), 3)[..., 0]
    expected = [[8.2, 18.2, 28.2], [5.25, 5.75, 6.25], [0, 0, 0]]
    assert pooled.numpy() == pytest.approx(np.array(expected), abs=1e-4)
    assert align_rois(features, np.empty((0, 2)), 3).shape == (0, 3, 1)
