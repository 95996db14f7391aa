"""Small models and inputs for the model tests."""

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.config import Config

import mmspl.models
from mmspl.errors import ValidationReport
from mmspl.structures import PointAnnotations, TimeBase
from mmspl.structures.recording_quality import RecordingQuality
from mmspl.upstream import get_shipped_config_dir

WIDTH = 6
_EMBEDDING = {'embedding.in_channels': (4, 2), 'embedding.channels': 8}
RECIPE_OPTIONS = {
    'paper': {
        **_EMBEDDING,
        'embedding.depth': 2,
        'tcas_head.kernel': 3,
        'tcas_head.dropout': 0.0,
        'loss_pseudo.background': True,
    },
    'plus': {**_EMBEDDING, 'embedding.levels': 4},
}
_ALL_OPTIONS = {
    **RECIPE_OPTIONS,
    **dict.fromkeys(('regression', 'plus_opa', 'supervised'), RECIPE_OPTIONS['plus']),
    'lacp': _EMBEDDING,
    'hr_pro': {
        'embedding.in_channels': (4, 2),
        'tcas_head.encoder.channels': 8,
        'decoder.channels': 8,
    },
    'video_level': _EMBEDDING,
}


def load_recipe(recipe):
    return Config.fromfile(get_shipped_config_dir() / f'_base_/recipes/{recipe}.py')


def make_model(recipe='paper', num_classes=3, **options):
    cfg = load_recipe(recipe)
    options = {'num_classes': num_classes, 'precision': 'fp32', **_ALL_OPTIONS[recipe], **options}
    cfg.merge_from_dict({f'model.{key}': value for key, value in options.items()})
    torch.manual_seed(0)
    return MODELS.build(cfg.model)


def make_sample(length, points=(), split_edges=(False, False), index=0, **annotations):
    """Return random features, and a data sample with (snippet, class) ``points``."""
    snippets, labels = np.array(points, dtype=np.int64).reshape(-1, 2).T
    metainfo = dict(
        video_index=index,
        sample_index=index,
        time_base=TimeBase(0.5),
        duration=length / 2,
        first_snippet=0,
        split_start=split_edges[0],
        split_end=split_edges[1],
        point_annotations=PointAnnotations.from_arrays(length, snippets, labels, **annotations),
    )
    features = torch.randn(length, WIDTH, generator=torch.Generator().manual_seed(length)) + 1
    return features, ActionDataSample(metainfo=metainfo)


def make_batch():
    pairs = [
        make_sample(40, [(3, 0), (17, 1), (17, 2), (30, 0)]),
        make_sample(1, [(0, 1)], index=1),
        make_sample(23, [(0, 2), (1, 1), (22, 2)], split_edges=(False, True), index=2),
        make_sample(9, index=3),
    ]
    return tuple(map(list, zip(*pairs, strict=True)))


class FakeDataset:
    """The part of a PointDataset that a model reads."""

    is_partially_annotated = False
    cooccurrence_groups = None
    validation_report = ValidationReport()

    def __init__(self, inputs, samples, num_classes):
        self.inputs, self.samples, self.classes = inputs, samples, range(num_classes)
        quality = RecordingQuality()
        for index, sample in enumerate(samples):
            sample.set_metainfo(dict(video_index=index, sample_index=index, quality=quality))
        self.store, self.videos = self, samples

    def read_snippets(self, video_index, start, stop):
        first = self.samples[video_index].first_snippet
        return self.inputs[video_index][start - first : stop - first].float().numpy()

    def __len__(self):
        return len(self.inputs)

    def __getitem__(self, index):
        return dict(inputs=self.inputs[index])

    def get_data_info(self, index):
        return self.samples[index].metainfo | dict(
            num_snippets=len(self.inputs[index]), video_name=index
        )


def train_steps(model, inputs, samples, steps=6):
    """Train through the warm-up and beyond, and return each step's losses."""
    model.begin_training(FakeDataset(inputs, samples, model.num_classes))
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    history = []
    for step in range(steps):
        model.begin_step(step, steps, 1)
        losses = model(inputs, samples, mode='loss')
        optimizer.zero_grad()
        sum(value for name, value in losses.items() if 'loss' in name).backward()
        gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
        assert all(gradient.isfinite().all() for gradient in gradients)
        # Only HR-Pro's config sets `find_unused_parameters`.
        has_stages = isinstance(model.tcas_head, mmspl.models.ReliabilityAwareHead)
        assert has_stages or len(gradients) == len(list(model.parameters()))
        optimizer.step()
        history.append({name: value.item() for name, value in losses.items()})
    return history


def make_trained_model(recipe, **options):
    model = make_model(recipe, **options)
    train_steps(model, *make_batch())
    return model.eval()
