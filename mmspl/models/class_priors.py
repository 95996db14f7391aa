"""What decoding knows about each class, stored in the model's ``state_dict``."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine import dist
from torch import Tensor, nn

from mmspl.labeling.pseudo_labels import PseudoLabels, assign_exclusive_groups
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

# Two classes co-occur if over this fraction of one's points lie in the other's pseudo labels.
_MIN_COVERED_FRACTION = 0.15
# The columns of `running_sums`; C columns of covered points follow.
_POINT_COUNT, _LOG_LENGTH, _COVERED = 0, 1, slice(2, None)


class ClassPriors(NamedTuple):
    """The lengths and relations of C classes.

    Attributes:
        median_lengths: (C,) of each class's instances, in snippets; 1 where it has none.
        cooccurrence: (C, C) whether two classes can occur at once.
        exclusive_groups: (C,) each class's group. The classes of a group exclude each other.
        is_fixed: Whether an offline labeler set them, so that they are constant in training.
        logit_offsets: (C,) the calibrated offset of each class's log-odds against background.
        penalty_scales: (C,) the calibrated factor on each class's segment penalty.
    """

    median_lengths: FloatArray
    cooccurrence: BoolArray
    exclusive_groups: IntArray
    is_fixed: bool
    logit_offsets: FloatArray
    penalty_scales: FloatArray


class ClassPriorEstimator(nn.Module):
    """Holds an offline labeler's class priors, or else estimates them from each step's labels.

    Args:
        num_classes: The number of action classes, C.
    """

    is_fixed: Tensor
    median_lengths: Tensor
    cooccurrence: Tensor
    running_sums: Tensor
    logit_offsets: Tensor
    penalty_scales: Tensor

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.register_buffer('is_fixed', torch.tensor(False))
        self.register_buffer('median_lengths', torch.ones(num_classes, dtype=torch.float64))
        self.register_buffer('cooccurrence', torch.zeros(num_classes, num_classes).bool())
        self.register_buffer('running_sums', torch.zeros(num_classes, num_classes + 2))
        self.register_buffer('logit_offsets', torch.zeros(num_classes))
        self.register_buffer('penalty_scales', torch.ones(num_classes))
        # A host copy, so that reading the priors in each step does not wait for the device.
        self._cached_priors: ClassPriors | None = None

    def get_priors(self) -> ClassPriors:
        """Return the current priors."""
        if self._cached_priors is None:
            lengths = self.median_lengths.cpu().double().numpy()
            cooccurrence = self.cooccurrence.cpu().numpy()
            is_fixed = bool(self.is_fixed)
            if not is_fixed:
                lengths, observed_cooccurrence = self._estimate_from_sums()
                cooccurrence = cooccurrence | observed_cooccurrence
            groups = assign_exclusive_groups(cooccurrence, lengths)
            offsets = self.logit_offsets.cpu().double().numpy()
            scales = self.penalty_scales.cpu().double().numpy()
            self._cached_priors = ClassPriors(
                lengths, cooccurrence, groups, is_fixed, offsets, scales
            )
        return self._cached_priors

    def reset_priors(self, pseudo_labels: PseudoLabels | None) -> None:
        """Take the priors of an offline labeler's result, or with None forget all."""
        self.is_fixed.fill_(pseudo_labels is not None)
        self.running_sums.zero_()
        if pseudo_labels is None:
            self.median_lengths.fill_(1)
            self.cooccurrence.zero_()
        else:
            lengths = torch.from_numpy(pseudo_labels.median_lengths)
            self.median_lengths.copy_(lengths.to(self.median_lengths.dtype))
            self.cooccurrence.copy_(torch.from_numpy(pseudo_labels.cooccurrence))
        self._cached_priors = None

    def set_calibration(self, logit_offsets: FloatArray, penalty_scales: FloatArray) -> None:
        """Store the decoder's calibration, which ``reset_priors`` leaves unchanged.

        Args:
            logit_offsets: (C,) as in ``ClassPriors``.
            penalty_scales: (C,) as in ``ClassPriors``.
        """
        self.logit_offsets.copy_(torch.from_numpy(logit_offsets))
        self.penalty_scales.copy_(torch.from_numpy(penalty_scales))
        self._cached_priors = None

    def declare_cooccurrence(self, groups: Iterable[Sequence[int]]) -> None:
        """Record that the classes within each group of class indices can occur at once."""
        for group in groups:
            for first, second in permutations(group, 2):
                self.cooccurrence[first, second] = True
        self._cached_priors = None

    def update_estimates(
        self, rows: IntArray, labels: IntArray, spans: IntArray, decay: float
    ) -> None:
        """Add one step's pseudo labels to the running sums. Every rank must call this.

        Args:
            rows: (N,) the ascending packed row of each point.
            labels: (N,) its class.
            spans: (N, 2) its pseudo label.
            decay: The factor on the earlier sums.
        """
        sums = np.zeros(self.running_sums.shape, dtype=np.float32)
        np.add.at(sums[:, _POINT_COUNT], labels, 1)
        np.add.at(sums[:, _LOG_LENGTH], labels, np.log(np.diff(spans)[:, 0].clip(min=1)))
        # Each span covers a range of points: mark its ends by class, and accumulate.
        changes = np.zeros((len(rows) + 1, len(sums)), dtype=np.int64)
        np.add.at(changes, (np.searchsorted(rows, spans), labels[:, None]), [1, -1])
        np.add.at(sums[:, _COVERED], labels, changes.cumsum(0)[:-1] > 0)
        step_sums = torch.from_numpy(sums).to(self.running_sums.device, non_blocking=True)
        dist.all_reduce(step_sums)
        self.running_sums.mul_(decay).add_(step_sums)
        self._cached_priors = None

    def _estimate_from_sums(self) -> tuple[FloatArray, BoolArray]:
        """Return the geometric mean lengths, which stand in for medians, and the co-occurrence."""
        sums = self.running_sums.cpu().double().numpy()
        point_counts = sums[:, _POINT_COUNT].clip(min=1e-30)
        is_covered = sums[:, _COVERED] > _MIN_COVERED_FRACTION * point_counts[:, None]
        np.fill_diagonal(is_covered, False)
        return np.exp(sums[:, _LOG_LENGTH] / point_counts), is_covered | is_covered.T

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self._cached_priors = None
