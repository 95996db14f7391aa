"""LACP and HR-Pro against the values of their official code on ``reference_inputs``.

The values are from github.com/Pilhyeon/Learning-Action-Completeness-from-Points at 1ef066a and
github.com/pipixin321/HR-Pro at 1abb331, without dropout and with fixed random draws.
"""

import numpy as np
import pytest
import torch
from mmaction.registry import MODELS
from mmengine.config import Config

from mmspl.models import Activations, CompletenessLoss, Targets
from mmspl.models.task_modules.decoders.refinement_decoder import (
    TrainingProposals,
    find_reliable_proposals,
)
from mmspl.structures import TimeBase
from mmspl.structures.packing import PackedBatch, PackedPoints
from mmspl.upstream import get_shipped_config_dir
from tests.models import reference_inputs as reference
from tests.models.samples import FakeDataset, make_sample

TIME_BASE = TimeBase(16 / 25)
FEATURES = [torch.from_numpy(reference.make_features(index)) for index in range(2)]


def make_samples():
    return [make_sample(length, points)[1] for length, points in reference.VIDEOS]


def build_model(method, **options):
    cfg = Config.fromfile(get_shipped_config_dir() / f'_base_/models/{method}.py')
    options |= {'num_classes': 3, 'precision': 'fp32', 'embedding.in_channels': 8}
    cfg.merge_from_dict({f'model.{key}': value for key, value in options.items()})
    return MODELS.build(cfg.model).eval()


def make_activations():
    """Return the reference scores, with the features as the embedding."""
    batch = PackedBatch.from_sequences(FEATURES, 1, torch.device('cpu'))
    scores = torch.zeros(len(batch.features), 4)
    for index, (start, end) in enumerate(batch.bounds):
        scores[start:end] = torch.from_numpy(reference.make_scores(index))
    fused = torch.cat([scores[:, :-1] * (1 - scores[:, -1:]), scores[:, -1:]], dim=1)
    return Activations(batch, batch.features, [batch.features], scores, fused)


def make_decoder_inputs():
    activations, length = make_activations(), len(FEATURES[0])
    return dict(
        scores=activations.host_scores[:length],
        fused=activations.host_fused[:length],
        features=FEATURES[0].numpy(),
        time_base=TIME_BASE,
    )


def get_best_detections(detections, count):
    """Return the label, score, start and end in seconds of the best detections."""
    spans, labels, scores = detections
    return np.column_stack([labels, scores, TIME_BASE.to_seconds(spans)])[
        np.argsort(-scores)[:count]
    ]


def test_lacp_pseudo_labels_and_losses_match_official_code(monkeypatch):
    monkeypatch.setattr(torch, 'rand', torch.zeros)
    model, activations = build_model('lacp'), make_activations()
    targets = Targets(PackedPoints.from_samples(activations.batch, make_samples()), activations)
    model.assigners[0].assign(activations, targets)
    spans = targets.spans - activations.batch.bounds[targets.points.items, :1]
    assert spans[:6].tolist() == [[2, 10], [16, 24], [28, 36], [39, 46], [39, 46], [53, 59]]
    assert spans[6:].tolist() == [[0, 3], [11, 21], [11, 21], [34, 36]]

    losses = model.tcas_head.loss(activations, targets)
    assert losses['loss_video'] == pytest.approx(0.081372, abs=1e-5)
    assert losses['loss_point'] == pytest.approx(0.5 * 0.002767 + 1.078118, abs=1e-5)
    score_loss = CompletenessLoss(feature_weight=0)(activations, targets)
    assert score_loss == pytest.approx(0.275662, abs=1e-5)
    total_loss = sum(losses.values()) + model.loss_pseudo(activations, targets)
    assert total_loss == pytest.approx(5.745662, abs=1e-4)


def test_lacp_detections_match_official_code():
    detections = build_model('lacp').decoder(make_decoder_inputs())
    assert len(detections.scores) == 84
    assert detections.scores.sum() == pytest.approx(27.862885, abs=1e-3)
    expected = [[0, 0.97069, 17.44, 22.82667], [2, 0.97048, 24.50667, 29.6]]
    assert get_best_detections(detections, 2) == pytest.approx(np.array(expected), abs=1e-4)


def test_hr_pro_first_stage_matches_official_code():
    encoder = dict(head_count=2, feedforward_channels=5, dropout=0, attention_dropout=0)
    options = {'tcas_head.encoder': encoder, 'tcas_head.dropout': 0, 'tcas_head.momentum': 0.5}
    model, samples = build_model('hr_pro', **options), make_samples()
    head = model.tcas_head
    reference.fill_weights([head.encoder, head.classifiers])
    model.begin_training(FakeDataset(FEATURES, samples, 3))
    assert head.prototypes.sum(1).tolist() == pytest.approx([1.6840, 1.6988, 1.7245], abs=1e-4)

    model.begin_step(0, 10, 1)
    losses = model.loss(FEATURES, samples)
    assert losses['loss_contrast'].item() == pytest.approx(0.889382, abs=1e-5)
    assert sum(losses.values()).item() == pytest.approx(2.042011, abs=1e-5)
    model.train().loss(FEATURES[:1], samples[:1])
    assert head.prototypes.sum(1).tolist() == pytest.approx([1.6738, 1.6808, 1.6755], abs=1e-4)


@torch.no_grad()
def test_hr_pro_second_stage_matches_official_code(monkeypatch):
    monkeypatch.setattr(torch, 'rand', torch.ones)
    decoder, inputs = build_model('hr_pro').decoder, make_decoder_inputs()
    reference.fill_weights([decoder])
    for parameter in (*decoder.start_offset[2].parameters(), *decoder.end_offset[2].parameters()):
        parameter *= 0.05

    proposals = decoder.proposal_decoder.find_candidates(inputs)
    snippets, labels = np.array(reference.VIDEOS[0][1]).T
    reliable_spans = find_reliable_proposals(proposals, snippets + 0.5, labels)
    expected_spans = [[1.5, 10.5], [15.5, 24], [27.5, 36], [37, 46.5], [38.5, 46.5], [52, 61]]
    assert len(proposals.spans) == 312 and reliable_spans.tolist() == expected_spans
    sample = TrainingProposals.from_spans(FEATURES[0], proposals.spans, reliable_spans)
    batch = make_activations().batch
    losses = np.array(list(decoder.compute_losses([sample, sample], batch).values()))
    assert losses == pytest.approx([0.176110, 0.020514], abs=1e-5)

    # Another sample's targets and its number of proposals do not affect this sample's losses.
    other = TrainingProposals.from_spans(FEATURES[1], proposals.spans[:40], reliable_spans[:2] + 1)
    other_losses = np.array(list(decoder.compute_losses([other, other], batch).values()))
    mixed_losses = list(decoder.compute_losses([other, sample], batch).values())
    assert mixed_losses == pytest.approx((losses + other_losses) / 2, abs=1e-6)

    expected = [[2, 1.02968, 24.70053, 29.72514], [0, 1.00812, 17.6, 23.04]]
    assert get_best_detections(decoder(inputs), 2) == pytest.approx(np.array(expected), abs=1e-4)
