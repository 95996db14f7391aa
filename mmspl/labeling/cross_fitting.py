"""Cross-fitted snippet classifiers: each fold is scored by a model fitted on the other folds."""

import numpy as np

from mmspl.structures.array_types import Float32Array, IntArray

from .config import LabelerConfig
from .shard_points import ShardPoints


class CrossFitter:
    """Ridge regression on the features and on random ReLU features, cross-fitted by sample.

    Everything that depends only on the features is precomputed, so fitting new targets takes two
    matrix products per fold. A *state* is a class, a sub-action or a type of background.

    Args:
        features: (R, D) standardized features.
        points: The annotations, which determine the folds.
        config: The labeler's hyperparameters.
    """

    def __init__(self, features: Float32Array, points: ShardPoints, config: LabelerConfig) -> None:
        self._config = config
        folds = _assign_folds(points, config.fold_count)
        self._fold_snippets = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

        # A stream with weight 0 is constant, and would only dilute the random features.
        is_varying = (features != features[0]).any(0)
        if is_varying.any():
            features = features.compress(is_varying, axis=1)
        weight_shape = features.shape[1] + 1, config.random_feature_count
        random_weights = np.random.default_rng(0).standard_normal(weight_shape, dtype=np.float32)
        self._fold_inputs = [
            _append_random_features(features[snippets], random_weights)
            for snippets in self._fold_snippets
        ]
        mean = sum(inputs.sum(0) for inputs in self._fold_inputs) / len(features)
        for inputs in self._fold_inputs:
            inputs -= mean

        # For each fold, the mean and the inverse covariance of all other folds.
        self._training_means, self._inverse_covariances = [], []
        grams = [(inputs.T @ inputs).astype(np.float64) for inputs in self._fold_inputs]
        for gram, inputs in zip(grams, self._fold_inputs, strict=True):
            training_count = max(1, len(features) - len(inputs))
            ridge = config.ridge_penalty * np.eye(len(gram))
            covariance = (sum(grams) - gram) / training_count + ridge
            self._training_means.append(-inputs.sum(0) / training_count)
            self._inverse_covariances.append(np.linalg.inv(covariance).astype(np.float32))

    def compute_scores(self, weights: Float32Array) -> Float32Array:
        """Return (R, S) standardized held-out scores, given (R, S) soft assignments to states."""
        fold_weights = [weights[snippets] for snippets in self._fold_snippets]
        pairs = zip(fold_weights, self._fold_inputs, strict=True)
        input_sums = np.stack([targets.T @ inputs for targets, inputs in pairs])
        masses = np.stack([_sum_columns(targets) for targets in fold_weights])
        scores = np.empty(weights.shape, dtype=np.float32)
        for fold, snippets in enumerate(self._fold_snippets):
            # A state that occurs in no other fold has to be fitted on this one.
            is_held_out = masses[fold] < 0.999 * masses.sum(0)
            training_masses = masses.sum(0) - is_held_out * masses[fold] + 1e-2
            training_sums = input_sums.sum(0) - is_held_out[:, None] * input_sums[fold]
            state_means = training_sums / training_masses[:, None]
            state_means -= self._training_means[fold]
            coefficients = self._inverse_covariances[fold] @ state_means.T
            scores[snippets] = self._fold_inputs[fold] @ coefficients
        scores -= _sum_columns(scores) / len(scores)
        scores /= np.sqrt(_sum_columns(np.square(scores)) / len(scores)) + 1e-9
        return scores

    def compute_point_scores(self, points: ShardPoints) -> Float32Array:
        """Return (R, C) standardized held-out scores, fitted to each class's point snippets."""
        return self.compute_scores(points.count_class_points())

    def compute_likelihoods(self, scores: Float32Array, weights: Float32Array) -> Float32Array:
        """Return the (R, S) likelihoods p(snippet | state), normalized over the states.

        Args:
            scores: (R, S) held-out scores of the states.
            weights: (R, S) soft assignments to which the Gaussian model of the scores and its
                calibration are fitted.
        """
        config = self._config
        folds = self._fold_snippets if config.cross_fit_gaussians else [np.arange(len(scores))]
        logits = _compute_lda_logits(scores, weights, folds, config.score_ridge_penalty)
        logits = _calibrate_logits_(logits, weights, config.calibration_snippets)
        return _apply_softmax_(logits)


def _sum_columns(values: Float32Array) -> Float32Array:
    """Return ``values.sum(0)`` as a product. NumPy's reduction is slow on short rows."""
    return np.ones(len(values), dtype=values.dtype) @ values


def _apply_softmax_(logits: Float32Array) -> Float32Array:
    """Return the softmax of (R, S) logits, computed in place. They must be bounded already."""
    np.exp(logits, out=logits)
    logits /= (logits @ np.ones(logits.shape[1], dtype=logits.dtype))[:, None]
    return logits


def _append_random_features(features: Float32Array, weights: Float32Array) -> Float32Array:
    """Return clipped (T, D) features with K ReLU features; row 0 of (D + 1, K) weights is bias."""
    features = features.clip(-4, 4)
    activations = features @ (weights[1:] * (2 / features.shape[1] ** 0.5)) + weights[0]
    return np.hstack([features, activations.clip(min=0)])


def _assign_folds(points: ShardPoints, fold_count: int) -> IntArray:
    """Return the (R,) fold of each snippet, stratified by class.

    The unit of assignment is a sample. With fewer samples than folds, the samples are also split
    midway between their points.
    """
    block_starts = points.sample_bounds[:, 0]
    if len(block_starts) < fold_count:
        snippets = np.unique(points.snippets)
        block_starts = np.union1d(block_starts, (snippets[1:] + snippets[:-1] + 1) // 2)
    block_indices = np.searchsorted(block_starts, np.arange(points.length), side='right') - 1
    # Round-robin in the order of each block's rarest class distributes every class over the folds.
    frequency_ranks = _compute_ranks(points.class_counts)
    min_ranks = np.full(len(block_starts), points.num_classes)
    np.minimum.at(min_ranks, block_indices[points.snippets], frequency_ranks[points.labels])
    return _compute_ranks(min_ranks)[block_indices] % fold_count


def _compute_ranks(values: IntArray) -> IntArray:
    """Return each value's position in a stable ascending sort."""
    return np.argsort(np.argsort(values, kind='stable'))


def _compute_lda_logits(
    scores: Float32Array, weights: Float32Array, folds: list[IntArray], ridge_penalty: float
) -> Float32Array:
    """Return (R, S) Gaussian log-likelihoods of the scores, with a pooled covariance.

    Each state enters the covariance with the square root of its mass, so rare states count too.
    The snippets of each fold are scored with the means of the other folds.
    """
    fold_scores = [scores[snippets] for snippets in folds]
    fold_masses, fold_sums = [], []
    for snippets, values in zip(folds, fold_scores, strict=True):
        fold_weights = weights[snippets]
        fold_masses.append(_sum_columns(fold_weights))
        fold_sums.append(fold_weights.T @ values)
    masses, sums = np.sum(fold_masses, axis=0) + 1e-3, np.sum(fold_sums, axis=0)
    means = sums / masses[:, None]
    snippet_weights = weights @ masses**-0.5
    weighted_scores = scores * np.sqrt(snippet_weights)[:, None]
    scatter = weighted_scores.T @ weighted_scores - (means.T * masses**0.5) @ means
    covariance = scatter / snippet_weights.sum() + ridge_penalty * np.eye(len(means))
    precision = np.linalg.inv(covariance)

    logits = np.empty_like(scores)
    for fold, snippets in enumerate(folds):
        # A state that occurs in no other fold has to be fitted on this one.
        is_held_out = fold_masses[fold] < 0.999 * (masses - 1e-3)
        training_masses = masses - is_held_out * fold_masses[fold]
        training_means = (sums.T - is_held_out * fold_sums[fold].T) / training_masses
        coefficients = (precision @ training_means).astype(np.float32)
        biases = (training_means * coefficients).sum(0) / 2
        logits[snippets] = fold_scores[fold] @ coefficients - biases
    return logits


def _calibrate_logits_(
    logits: Float32Array, weights: Float32Array, snippet_count: int
) -> Float32Array:
    """Give (R, S) logits heavy tails, and a scale and biases fitted to the weights, in place."""
    # This is -8 * log1p(deficit / 8). NumPy vectorizes log1p only with AVX-512.
    logits -= logits.max(1, keepdims=True)
    logits *= -1 / 8
    logits += 1
    np.log(logits, out=logits)
    logits *= -8
    sqrt_priors = np.sqrt((_sum_columns(weights) + 0.1) / len(weights))

    # Systematic importance sampling: a uniform sample of a long video would miss the points.
    cumulative_weights = np.cumsum(weights @ (1 / sqrt_priors), dtype=np.float64)
    quantiles = (np.arange(snippet_count) + 0.5) / snippet_count
    indices = np.searchsorted(cumulative_weights, quantiles * cumulative_weights[-1])
    sampled_logits, targets = logits[indices], weights[indices] / sqrt_priors
    targets /= targets.sum(1, keepdims=True)

    # Alternate iterative scaling of the biases with a damped Newton step on the scale.
    scale: float = 0.3
    biases = np.log(sqrt_priors)
    target_masses, target_logit_sum = _sum_columns(targets), (targets * sampled_logits).sum()
    for _ in range(6):
        probabilities = _apply_softmax_(scale * sampled_logits + biases)
        biases += np.log((target_masses + 0.1) / (_sum_columns(probabilities) + 0.1))
        weighted_logits = _apply_softmax_(scale * sampled_logits + biases) * sampled_logits
        mean_logits = weighted_logits.sum(1)
        curvature = (weighted_logits * sampled_logits).sum() - mean_logits @ mean_logits + 1e-9
        gradient = target_logit_sum - mean_logits.sum()
        scale = float(np.clip(scale + gradient / curvature, scale / 2, min(2, 2 * scale)))
    logits *= scale
    logits += biases - np.log(sqrt_priors)
    return logits
