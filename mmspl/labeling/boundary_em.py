"""EM over instance boundaries, with cross-fitted classifiers and a semi-Markov posterior."""

from dataclasses import replace

import numpy as np

from mmspl.ops.boundaries import BoundaryPosterior, infer_boundary_posterior
from mmspl.ops.smoothing import compute_local_means
from mmspl.structures.array_types import Float32Array, FloatArray, IntArray
from mmspl.structures.packing import expand_spans

from . import priors
from .config import LabelerConfig
from .cross_fitting import CrossFitter
from .length_calibration import compute_final_offset, update_length_offsets
from .shard_points import ShardPoints


class BoundaryEM:
    """Estimates one instance around each point, for mutually exclusive classes.

    The M-step fits the classifiers and the priors to the current posterior. The E-step infers the
    posterior over all boundaries from the classifiers' held-out log-odds.

    Args:
        fitter: The cross-fitted classifiers of the shard.
        points: In temporal order, with disjoint positive spans.
        config: The labeler's hyperparameters.

    Attributes:
        posterior: The current posterior of the instances.
        held_out_log_odds: (R, C) the last iteration's log-odds of each class against the global
            background.
    """

    held_out_log_odds: Float32Array
    _class_scores: Float32Array  # (R, C) the last iteration's standardized held-out scores.

    def __init__(self, fitter: CrossFitter, points: ShardPoints, config: LabelerConfig) -> None:
        self.fitter, self.points, self.config = fitter, points, config
        self._sub_action_counts = np.ones(points.num_classes, dtype=np.int64)
        self._length_offsets = np.zeros(points.num_classes)
        self._unconstrained_spans = points.positive_spans.astype(np.float64)
        self._nearest_points = points.find_nearest_points()
        point_scores = fitter.compute_point_scores(points)
        self.posterior = priors.initialize_posterior(points, point_scores, config)

    @property
    def mean_lengths(self) -> FloatArray:
        """(C,) the mean length of each class's instances, in snippets."""
        return self.points.compute_class_means(np.diff(self.posterior.spans)[:, 0]).clip(min=1)

    @property
    def class_probabilities(self) -> Float32Array:
        """(R, C) the posterior probability that a snippet lies in an instance of each class."""
        memberships = np.eye(self.points.num_classes, dtype=np.float32)[self._sub_action_classes]
        return self.posterior.sub_action_probabilities.astype(np.float32) @ memberships

    @property
    def _sub_action_classes(self) -> IntArray:
        """(P,) the class index of each sub-action."""
        return np.repeat(np.arange(self.points.num_classes), self._sub_action_counts)

    def run_iterations(self, iteration_count: int, max_sub_actions: int = 1) -> 'BoundaryEM':
        """Run EM, and split each class into ordered sub-actions of equal length halfway.

        Args:
            iteration_count: The number of iterations.
            max_sub_actions: Upper bound per class. A sub-action averages at least two snippets.

        Returns:
            This object.
        """
        for iteration in range(1, iteration_count + 1):
            evidence = self._compute_evidence()
            if iteration > 1 and self.config.max_length_offset:
                self._length_offsets = update_length_offsets(
                    self._length_offsets,
                    self.points,
                    self._class_scores,
                    self.posterior.spans,
                    self._unconstrained_spans,
                    self.config,
                )
                if iteration == iteration_count:
                    spans = self.posterior.spans
                    self._length_offsets += compute_final_offset(self.points, spans, self.config)
            if iteration == iteration_count // 2:
                counts = (self.mean_lengths // 2).clip(1, max_sub_actions)
                self._sub_action_counts = counts.astype(np.int64)
                evidence = evidence[:, self._sub_action_classes]
            self._update_posterior(evidence.astype(np.float64, order='C'))
        return self

    def _compute_evidence(self) -> Float32Array:
        """Return (R, P) log-odds against background: the mean of a sub-action's and its class's."""
        config, class_probabilities = self.config, self.class_probabilities
        background_probabilities = (1 - class_probabilities.sum(1, keepdims=True)).clip(min=0)
        class_log_odds, self.held_out_log_odds, self._class_scores = self._compute_log_odds(
            class_probabilities,
            np.arange(self.points.num_classes),
            background_probabilities,
            config.class_regression_anchoring,
            config.class_gaussian_anchoring,
        )
        if self._sub_action_counts.max() == 1:
            return class_log_odds
        sub_action_log_odds, *_ = self._compute_log_odds(
            self.posterior.sub_action_probabilities.astype(np.float32),
            self._sub_action_classes,
            background_probabilities,
            config.sub_action_regression_anchoring,
            config.sub_action_gaussian_anchoring,
        )
        return (class_log_odds[:, self._sub_action_classes] + sub_action_log_odds) / 2

    def _compute_log_odds(
        self,
        state_probabilities: Float32Array,
        state_classes: IntArray,
        background_probabilities: Float32Array,
        regression_anchoring: float,
        gaussian_anchoring: float,
    ) -> tuple[Float32Array, Float32Array, Float32Array]:
        """Fit the classifiers to S action states and to the background types.

        The targets interpolate between the posterior and the annotations. The posterior by itself
        drifts toward whatever is easy to discriminate, and the annotations are too few.

        Args:
            state_probabilities: (R, S) the posterior of classes or of sub-actions.
            state_classes: (S,) the class index of each state.
            background_probabilities: (R, 1) the posterior of background.
            regression_anchoring: Weight of the annotations in the ridge regression.
            gaussian_anchoring: Their weight in the Gaussian model of the held-out scores.

        Returns:
            (R, S) log-odds against a mixture of the local and the global background, those against
            the global background, and the ridge regression's held-out scores.
        """
        config = self.config
        point_counts = self.points.class_counts[state_classes]
        shrinkage = np.float32(point_counts / (point_counts + config.anchoring_pseudo_count))
        anchors = self._compute_anchors(state_probabilities, state_classes)
        corrections = (anchors - state_probabilities) * shrinkage
        background_types = self._assign_background_types()
        background_weights = (background_probabilities + 0.01) * (background_types + 0.02)
        scores = self.fitter.compute_scores(
            np.hstack(
                [state_probabilities + regression_anchoring * corrections, background_weights]
            )
        )
        likelihoods = self.fitter.compute_likelihoods(
            scores,
            np.hstack([state_probabilities + gaussian_anchoring * corrections, background_weights]),
        )
        action_likelihoods, background_likelihoods = np.hsplit(likelihoods, [len(state_classes)])

        type_masses = np.einsum('rt->t', background_weights)
        global_background = background_likelihoods @ (type_masses / type_masses.sum())
        local_background = np.einsum('rt,rt->r', background_likelihoods, background_types)
        # Local background is less reliable when it contains unannotated instances.
        mining = min(1.0, float(self.points.is_mined.mean()) / config.max_mined_fraction)
        local_weight = (1 - mining) * config.local_weight + mining * config.local_weight_with_mining
        background = (1 - local_weight) * global_background + local_weight * local_background
        return (
            _compute_log_ratios(action_likelihoods, background, config.likelihood_floor),
            _compute_log_ratios(action_likelihoods, global_background, config.likelihood_floor),
            scores[:, : len(state_classes)],
        )

    def _assign_background_types(self) -> Float32Array:
        """Return (R, C + 1) one-hot types: the class of a nearby instance, or else the last."""
        nearest_classes = self.points.labels[self._nearest_points]
        starts, ends = self.posterior.spans[self._nearest_points].T
        centers = np.arange(self.points.length) + 0.5
        distances = np.maximum(starts - centers, centers - ends)
        radii = self.config.local_background_radius * self.mean_lengths[nearest_classes]
        types = np.where(distances < radii, nearest_classes, -1)
        return np.eye(self.points.num_classes + 1, dtype=np.float32)[types]

    def _compute_anchors(
        self, state_probabilities: Float32Array, state_classes: IntArray
    ) -> Float32Array:
        """Return (R, S) targets that concentrate each instance's mass on its annotated snippets."""
        annotated = self.points.select_points(~self.points.is_mined)
        segments = annotated.select_points(annotated.is_segment)
        rows, segment_indices = expand_spans(segments.positive_spans)
        anchors = np.zeros_like(state_probabilities)
        segment_mask = state_classes == segments.labels[segment_indices, None]
        anchors[rows] = state_probabilities[rows] * segment_mask

        points = annotated.select_points(~annotated.is_segment)
        class_mask = state_classes == points.labels[:, None]
        weights = (state_probabilities[points.snippets] + 1e-6) * class_mask
        scales = self.mean_lengths[points.labels] / weights.sum(1)
        anchors[points.snippets] += weights * scales[:, None]
        return anchors

    def _update_posterior(self, evidence: FloatArray) -> None:
        """Run the E-step on (R, P) log-odds, which are overwritten."""
        config, points, state_classes = self.config, self.points, self._sub_action_classes
        decay_lengths = self.mean_lengths[state_classes] / np.sqrt(2)
        local_means = compute_local_means(evidence, points.sample_bounds, decay_lengths)
        evidence -= config.detrending_weight * local_means
        transition_weights, mean_gap = priors.estimate_gap_prior(points, self.posterior, config)
        # Gap lengths are exponential, so each snippet taken from a gap gains 1 / mean_gap.
        evidence *= config.evidence_scale
        evidence += 1 / mean_gap + self._length_offsets[state_classes]
        points.mask_negatives_(evidence, state_classes)
        length_log_weights = priors.estimate_length_prior(points, self.posterior, config)

        def infer_posterior(constraints: ShardPoints) -> BoundaryPosterior:
            return infer_boundary_posterior(
                evidence,
                self._sub_action_counts,
                constraints.sample_bounds,
                constraints.positive_spans,
                constraints.is_segment,
                constraints.labels,
                length_log_weights,
                transition_weights,
            )

        self.posterior = infer_posterior(points)
        if config.max_length_offset and 0 < points.is_segment.sum() < points.point_count:
            bare_points = replace(points, segments=np.full_like(points.segments, np.nan))
            self._unconstrained_spans = infer_posterior(bare_points).spans


def _compute_log_ratios(
    likelihoods: Float32Array, background: Float32Array, floor_fraction: float
) -> Float32Array:
    """Return the bounded log ratios of (R, S) likelihoods to (R,) background likelihoods."""
    floors = floor_fraction * (np.einsum('rs->r', likelihoods) + background)
    ratios = likelihoods + floors[:, None]
    ratios /= (background + floors)[:, None]
    return np.log(ratios, out=ratios)
