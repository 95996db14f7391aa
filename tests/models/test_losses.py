import numpy as np
import pytest
import torch

from mmspl.models import (
    Activations,
    OPAHead,
    OPALoss,
    PointFocalLoss,
    ScoreContrastLoss,
    Targets,
    TopKVideoLoss,
)
from mmspl.ops.regions import find_regions
from mmspl.structures.packing import PackedBatch, PackedPoints
from tests.models.samples import make_sample
from tests.ops.test_contrast import compute_reference_contrast

SPANS = [[2, 5], [9, 12], [9, 13], [15, 17]]


def make_step(split_edges=(False, False)):
    """Return one video of 20 snippets, with fixed regions and pseudo labels, and random scores."""
    features, sample = make_sample(20, [(3, 0), (10, 1), (10, 2), (15, 0)], split_edges)
    batch = PackedBatch.from_sequences([features], 1, torch.device('cpu'))
    points = PackedPoints.from_samples(batch, [sample])
    background = np.isin(np.arange(20), [0, 7, 13, 19]).astype(float)
    regions = find_regions(background, batch.bounds, points.split_edges, points.rows, 0.95)
    generator = torch.Generator().manual_seed(0)
    scores = torch.rand(20, 5, dtype=torch.float64, generator=generator) * 0.9 + 0.05
    targets = Targets(points, Activations(batch, None, [], scores, scores))
    targets.regions, targets.proposals = regions, (np.array(SPANS), np.ones(4))
    return batch, targets, scores


def apply_loss(loss, scores, split_edges=(False, False)):
    batch, targets, _ = make_step(split_edges)
    rows = torch.nn.functional.pad(scores, (0, 0, 0, len(batch.features) - 20))
    return loss(Activations(batch, None, [], rows, rows), targets)


@pytest.mark.parametrize('loss', [TopKVideoLoss(), PointFocalLoss(), ScoreContrastLoss()], ids=type)
def test_score_losses_pass_gradcheck(loss):
    assert torch.autograd.gradcheck(lambda s: apply_loss(loss, s), make_step()[2].requires_grad_())


def test_video_loss_pools_top_k_of_present_classes_and_all_of_absent():
    scores = make_step()[2]
    present = -scores[:, :3].topk(20 // 8, dim=0).values.mean(0).log().sum()
    absent = -(1 - scores[:, 3].mean()).log()
    assert apply_loss(TopKVideoLoss(), scores) == pytest.approx((present + absent) / 4)
    assert apply_loss(TopKVideoLoss(), scores, split_edges=(True, False)) == pytest.approx(
        present / 4
    )


def test_focal_loss_allows_points_in_same_snippet():
    scores = make_step()[2]

    def compute_focal(row, labels):
        probabilities = [s if c in labels else 1 - s for c, s in enumerate(scores[row].tolist())]
        return sum(-((1 - p) ** 2) * np.log(p) for p in probabilities)

    action = np.mean([compute_focal(3, {0}), compute_focal(10, {1, 2}), compute_focal(15, {0})])
    background = np.mean([compute_focal(row, {4}) for row in (0, 7, 13, 19)])
    assert apply_loss(PointFocalLoss(), scores) == pytest.approx(0.5 * action + background)


def test_score_contrast_loss_matches_reference():
    scores = make_step()[2]
    curves = scores.numpy().T
    action = np.mean(
        [
            1 - compute_reference_contrast(curves[c], *s)
            for c, s in zip([0, 1, 2, 0], SPANS, strict=True)
        ]
    )
    gaps = [(0, 0, 2), (0, 5, 15), (0, 17, 20), (1, 0, 9), (1, 12, 20), (2, 0, 9), (2, 13, 20)]
    background = np.mean([1 - compute_reference_contrast(1 - curves[c], a, b) for c, a, b in gaps])
    assert apply_loss(ScoreContrastLoss(), scores) == pytest.approx(
        1.5 * (action + background) ** 2
    )
    assert apply_loss(ScoreContrastLoss(False), scores) == pytest.approx(1.5 * (2 * action) ** 2)


def test_opa_loss_ignores_empty_classes_and_classes_in_same_snippet():
    batch, targets, scores = make_step()
    costs, has_prototypes = (
        scores[:4, :4].clone().requires_grad_(),
        np.array([False, True, True, True]),
    )

    def compute_loss(costs):
        return OPALoss()(costs, has_prototypes, targets.points, batch)

    expected = [-(-costs[c, [c, 3]] / 0.1).log_softmax(0)[0].item() for c in (1, 2)]
    assert compute_loss(costs).item() == pytest.approx(np.mean(expected))
    assert torch.autograd.gradcheck(compute_loss, costs)


def test_alignment_gradient_matches_finite_differences():
    batch, _, scores = make_step()
    generator = torch.Generator().manual_seed(1)
    embedding = torch.randn(len(batch.features), 5, generator=generator).requires_grad_()
    prototypes = torch.nn.functional.normalize(torch.randn(7, 5, generator=generator), dim=1)
    head = OPAHead(4, [5], dict(type='OPALoss'))

    def compute_loss(embedding):
        targets = make_step()[1]
        targets.prototypes = prototypes, np.array([0, 3, 4, 5, 7])
        return head.loss(Activations(batch, None, [embedding], scores, scores), targets)['loss_opa']

    (gradient,) = torch.autograd.grad(compute_loss(embedding), embedding)
    # Background rows act only through prototypes, which take no gradient.
    assert not gradient[[0, 7, 13, 19]].any()
    for row in (1, 3, 10, 12, 16):
        for channel in range(5):
            perturbation = torch.zeros_like(embedding)
            perturbation[row, channel] = 3e-3
            slope = (
                compute_loss(embedding + perturbation) - compute_loss(embedding - perturbation)
            ).item() / 6e-3
            assert gradient[row, channel].item() == pytest.approx(slope, abs=3e-4)
    assert gradient[[1, 3, 10, 12, 16]].abs().max() > 0.01
