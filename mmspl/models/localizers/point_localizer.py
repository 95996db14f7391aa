"""The point-supervised localizer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.config import Config
from mmengine.model import BaseModel
from torch import Tensor, nn
from typing_extensions import override

from mmspl.config_migration import CONFIG_VERSION, migrate_model_arguments
from mmspl.errors import InputError
from mmspl.labeling.pseudo_labels import PseudoLabels
from mmspl.ops.devices import convert_with_float32_fallback
from mmspl.ops.precision import create_autocast_context
from mmspl.structures.packing import PackedBatch, PackedPoints

from ..activations import Activations, to_host
from ..class_priors import ClassPriorEstimator
from ..heads.base import LocalizerHead, TrainingProgress
from ..input_distribution import InputDistribution, scale_outlier_scores
from ..necks.standardizer import Standardizer
from ..targets import Targets
from ..task_modules.assigners.base import Assigner
from ..valid_time import predict_valid_time
from .chunking import SnippetOutputs, run_in_chunks
from .data_preprocessor import PassthroughDataPreprocessor
from .ensemble import average_scores
from .outputs import build_instances, iter_step_outputs
from .preparation import TrainingSetReader

if TYPE_CHECKING:
    from mmspl.datasets import PointDataset

ComponentConfig = dict[str, Any]
Samples = Sequence[ActionDataSample]

# The `state_dict` key of the score threshold for decoders without a default. Format 1 tuned it.
_SCORE_THRESHOLD_KEY = 'chosen_cut'


@MODELS.register_module()
class PointLocalizer(BaseModel):
    """A temporal action localizer that trains on one point for each action instance.

    In a training step, the components run in the order ``tcas_head``, ``labeler``, ``spc_head``,
    ``opa_head``, ``assigners``, ``extra_heads``, ``loss_pseudo``.

    Args:
        num_classes: The number of action classes, C.
        embedding: The config of the neck.
        tcas_head: The config of the head that computes the class scores.
        decoder: The config of the decoder. One that is a ``LocalizerHead`` also trains, after
            ``extra_heads``.
        labeler: The config of the first assigner, such as ``ClickLabeler``.
        spc_head: The config of the second assigner, such as ``SPCHead``.
        opa_head: The config of the third assigner, such as ``OPAHead``.
        assigners: The configs of any further assigners.
        extra_heads: The configs of further heads.
        augment: The config of the augmentation on the neck's input.
        loss_pseudo: The config of the loss on the last assigner's pseudo labels.
        backbone: The config of an MMAction2 backbone, for inputs that are clips.
        backbone_cfg: The options of ``SnippetBackbone``.
        standardize: Standardize each feature channel with the training set's statistics.
        stream_weights: With ``standardize``, each stream's standard deviation in place of 1.
        warmup: The fraction of the steps that use no pseudo labels.
        background_threshold: The score from which a snippet is pseudo background.
        margin: Width of each outer side of a proposal, as a fraction of its length.
        min_score: The default score threshold of ``predict``. None takes the decoder's
            ``default_min_score`` if it has one, and otherwise the checkpoint's.
        precision: ``'fp32'``, ``'bf16'``, or ``'auto'`` for bf16 where the hardware supports it.
        chunk_snippets: The maximum number of snippets in one forward pass at test time.
        fold_count: The number of frozen ``fold_models``, whose scores are averaged with this
            network's in ``predict``. Cross-validation sets it.
        fold_weight: Their total weight in that average, from 0 to 1.
        init_cfg: mmengine's config for weight initialization.
    """

    classes: list[str]
    training_data_info: dict[str, Any]

    @migrate_model_arguments
    def __init__(
        self,
        num_classes: int,
        embedding: ComponentConfig,
        tcas_head: ComponentConfig,
        decoder: ComponentConfig,
        labeler: ComponentConfig | None = None,
        spc_head: ComponentConfig | None = None,
        opa_head: ComponentConfig | None = None,
        assigners: Sequence[ComponentConfig] = (),
        extra_heads: Sequence[ComponentConfig] = (),
        augment: ComponentConfig | None = None,
        loss_pseudo: ComponentConfig | None = None,
        backbone: ComponentConfig | None = None,
        backbone_cfg: ComponentConfig | None = None,
        standardize: bool = False,
        stream_weights: Sequence[float] = (),
        warmup: float = 0.2,
        background_threshold: float = 0.95,
        margin: float = 0.25,
        min_score: float | None = None,
        precision: str = 'auto',
        chunk_snippets: int = 4096,
        init_cfg: ComponentConfig | None = None,
        fold_count: int = 0,
        fold_weight: float = 0.5,
    ) -> None:
        super().__init__(PassthroughDataPreprocessor(), init_cfg)
        if not 0 <= fold_weight <= 1:
            raise InputError(
                f'`fold_weight` must be in [0, 1], not {fold_weight}.',
                code='invalid_value',
                option='fold_weight',
            )
        self.backbone = None
        if backbone:
            from ..backbones import SnippetBackbone

            self.backbone = SnippetBackbone(backbone, **(backbone_cfg or {}))
        self.embedding = MODELS.build(embedding)
        self.num_classes = num_classes
        self.in_channels = self.embedding.in_channels
        self.input_widths = getattr(self.embedding, 'stream_widths', [self.in_channels])
        self.standardizer = None
        if standardize:
            self.standardizer = Standardizer(self.in_channels, stream_weights, self.input_widths)
        self.class_priors = ClassPriorEstimator(num_classes)
        self.input_distribution = InputDistribution(self.in_channels)

        self.tcas_head = self._build_component(tcas_head)
        self.labeler = self._build_component(labeler) if labeler else None
        self.spc_head = self._build_component(spc_head) if spc_head else None
        self.opa_head = self._build_component(opa_head) if opa_head else None
        self.assigners = nn.ModuleList(map(self._build_component, filter(None, assigners)))
        self.extra_heads = nn.ModuleList(map(self._build_component, filter(None, extra_heads)))
        self.loss_pseudo = MODELS.build(loss_pseudo) if loss_pseudo else None
        self.augment = MODELS.build(augment) if augment else None
        decoder_type = MODELS.get(decoder['type']) if isinstance(decoder['type'], str) else None
        is_trainable = isinstance(decoder_type, type) and issubclass(decoder_type, LocalizerHead)
        self.decoder: Any = (self._build_component if is_trainable else MODELS.build)(decoder)
        network = dict(config_version=CONFIG_VERSION, tcas_head=tcas_head, standardize=standardize)
        self.fold_models = nn.ModuleList(
            PointLocalizer(num_classes, embedding, decoder=decoder, **network)  # type: ignore[arg-type]
            for _ in range(fold_count)
        ).requires_grad_(False)

        self.fold_weight = fold_weight
        self.warmup = warmup
        self.background_threshold = background_threshold
        self.margin = float(margin)
        self.min_score = min_score
        self.register_buffer(_SCORE_THRESHOLD_KEY, torch.tensor(0.3, dtype=torch.float64))
        self.precision = precision
        self.chunk_snippets = chunk_snippets
        self.records_step_outputs = False
        self.step_outputs: list[dict[str, Any]] = []
        self._clip_dataset: PointDataset | None = None
        self._has_begun_training = self._has_begun_step = False
        self._set_progress(TrainingProgress())

    @property
    def cfg(self) -> Config:
        """The config, which ``init_localizer`` and MMAction2's ``init_recognizer`` attach."""
        return self._cfg

    @cfg.setter
    def cfg(self, cfg: Config) -> None:
        # Lets inference_recognizer reach the error in the data preprocessor.
        cfg.setdefault('test_pipeline', [])
        self._cfg = cfg

    @property
    def components(self) -> list[LocalizerHead]:
        """The heads and assigners, in the order in which they run."""
        named = (self.tcas_head, self.labeler, self.spc_head, self.opa_head)
        components: tuple[Any, ...] = (*named, *self.assigners, *self.extra_heads, self.decoder)
        return [component for component in components if isinstance(component, LocalizerHead)]

    @property
    def device(self) -> torch.device:
        """The device of the parameters."""
        return next(self.parameters()).device

    @property
    def labels(self) -> PseudoLabels | None:
        """An offline assigner's labels of the training set. Setting it resets the class priors."""
        assigners = (part for part in self.components if isinstance(part, Assigner))
        return next(filter(None, (assigner.pseudo_labels for assigner in assigners)), None)

    @labels.setter
    def labels(self, pseudo_labels: PseudoLabels | None) -> None:
        for component in self.components:
            if isinstance(component, Assigner) and component.is_offline:
                component.pseudo_labels = pseudo_labels
        self.class_priors.reset_priors(pseudo_labels)

    @property
    def has_final_offline_labels(self) -> bool:
        """Whether the losses see ``labels`` with no later component refining them."""
        last = self.components[-1]
        return isinstance(last, Assigner) and last.pseudo_labels is not None

    @property
    def default_min_score(self) -> float:
        """The score threshold of ``predict``'s default output."""
        if self.min_score is not None:
            return self.min_score
        if hasattr(self.decoder, 'default_min_score'):
            return self.decoder.default_min_score
        return self.get_buffer(_SCORE_THRESHOLD_KEY).item()

    def begin_training(self, dataset: 'PointDataset') -> None:
        """Fit the feature statistics and prepare the components, unless a checkpoint has.

        Call it once before the first step of a new or resumed run, after loading any weights.

        Args:
            dataset: The training set.
        """
        self._has_begun_training = True
        self._create_reader(dataset).fit_standardizer()
        if self.backbone is None:
            self.input_distribution.fit(dataset, self.standardizer)
        else:
            self.input_distribution.fit_quality(dataset)
            self._clip_dataset = dataset
        self.prepare_assigners(dataset)

    def prepare_assigners(self, dataset: 'PointDataset') -> None:
        """Call each component's ``prepare`` on the training set, in eval mode."""
        was_training = self.training
        self.eval()
        self._create_reader(dataset).prepare_components(self.components)
        self.train(was_training)
        if self.labels is None:
            self.class_priors.declare_cooccurrence(dataset.cooccurrence_groups or ())
        else:
            self.class_priors.reset_priors(self.labels)

    def begin_step(self, step: int, max_steps: int, epoch_steps: int) -> None:
        """Set the training progress. Call it before each step.

        Args:
            step: The step, counted from 0.
            max_steps: The number of steps in the run.
            epoch_steps: The number of steps in an epoch.
        """
        self._has_begun_step = True
        warmup_steps = round(self.warmup * max_steps)
        self._set_progress(TrainingProgress(step, max_steps, epoch_steps, warmup_steps))
        if self._clip_dataset is not None and step == max_steps - 1:
            # Fine-tuning changes the features, so they are summarized as late as possible.
            was_training = self.training
            self.eval().input_distribution.fit(self._clip_dataset, None, self._extract_features)
            self.train(was_training)
            self._clip_dataset = None

    def class_axes(self) -> dict[str, tuple[int, int]]:
        """Return ``LocalizerHead.class_axes`` of all components, by key in ``state_dict``."""
        return {
            f'{prefix}.{name}': axis
            for prefix, module in self.named_modules()
            if isinstance(module, LocalizerHead)
            for name, axis in module.class_axes().items()
        }

    def forward(
        self, inputs: Sequence[Tensor], data_samples: Samples = (), mode: str = 'tensor'
    ) -> dict[str, Tensor] | Samples | list[Tensor]:
        """Run the model in one of mmengine's modes.

        Args:
            inputs: (T_i, D) features, or clips for a model with a backbone.
            data_samples: One for each input; not needed in ``'tensor'`` mode.
            mode: ``'loss'``, ``'predict'`` or ``'tensor'``.

        Returns:
            What :meth:`loss` or :meth:`predict` returns, or the (T_i, C + 1) fused scores.
        """
        if mode == 'loss':
            return self.loss(inputs, data_samples)
        if mode == 'predict':
            return self.predict(inputs, data_samples)
        if mode != 'tensor':
            raise ValueError(f"mode must be 'loss', 'predict' or 'tensor', not {mode!r}.")
        features = self._extract_features(inputs)
        with create_autocast_context(self.precision, self.device):
            activations = self._compute_activations(features)
        return [activations.fused[start:end] for start, end in activations.batch.bounds]

    def loss(self, inputs: Sequence[Tensor], samples: Samples) -> dict[str, Tensor]:
        """Compute the losses of one training step.

        Args:
            inputs: (T_i, D) features, or clips.
            samples: Their data samples, with ``point_annotations``.

        Returns:
            Scalars by name.
        """
        if self.training and not (self._has_begun_training and self._has_begun_step):
            raise InputError(
                'A localizer trains only after begin_training, and with begin_step before each'
                " step. Set runner_type='LocalizerRunner', or add dict(type='TrainingHook') to"
                ' custom_hooks.',
                code='missing_training_hook',
            )
        features = self._extract_features(inputs)
        with create_autocast_context(self.precision, self.device):
            targets, losses = self._run_components(features, samples)
            if self.loss_pseudo is not None and self.progress.warmed_up:
                losses['loss_pseudo'] = self.loss_pseudo(targets.activations, targets)
                if self.training and self.labels is None:
                    self._update_class_priors(targets)
        if self.records_step_outputs:
            self.step_outputs = list(iter_step_outputs(targets))
        return losses

    @torch.no_grad()
    def predict(self, inputs: Sequence[Tensor], samples: Samples) -> Samples:
        """Detect the actions in whole videos.

        Args:
            inputs: (T_i, D) features, or clips.
            samples: Their data samples. One with a ``min_score`` gets only the detections that
                reach it.

        Returns:
            The samples, with ``pred_instances`` (seconds, best first), ``snippet_scores`` and the
            metainfo of ``InputDistribution.check_sample``.
        """
        features = self._extract_features(inputs)
        for rows, sample in zip(features, samples, strict=True):
            self.input_distribution.check_sample(rows, sample, self.chunk_snippets)
        predict_valid_time(self._detect_actions, features, samples)
        for sample in samples:
            if sample.is_out_of_distribution:
                scale_outlier_scores(sample, self.default_min_score)
        return samples

    @torch.no_grad()
    def label(self, inputs: Sequence[Tensor], samples: Samples) -> Samples:
        """Compute the pseudo label of each point in training samples.

        Args:
            inputs: (T_i, D) features, or clips.
            samples: Their data samples, with ``point_annotations``.

        Returns:
            The samples, with the pseudo labels as ``pred_instances``.
        """
        self._set_progress(TrainingProgress(step=1, max_steps=1))
        features = self._extract_features(inputs)
        with create_autocast_context(self.precision, self.device):
            targets, _ = self._run_components(features, samples)
        for sample, outputs in zip(samples, iter_step_outputs(targets), strict=True):
            spans, labels = outputs['pseudo_spans'], outputs['pseudo_labels']
            sample.pred_instances = build_instances(sample, spans, labels, np.ones(len(labels)))
        return samples

    @override
    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        return super()._apply(partial(convert_with_float32_fallback, fn), recurse)

    def _build_component(self, config: ComponentConfig) -> LocalizerHead:
        shape = dict(num_classes=self.num_classes, in_channels=self.embedding.out_channels)
        component = MODELS.build(config, default_args=shape)
        component.input_widths = self.input_widths
        component.get_class_priors = self.class_priors.get_priors
        return component

    def _set_progress(self, progress: TrainingProgress) -> None:
        self.progress = progress
        for component in self.components:
            component.progress = progress

    def _create_reader(self, dataset: 'PointDataset') -> TrainingSetReader:
        return TrainingSetReader(dataset, self._extract_features, self.standardizer, self.device)

    def _extract_features(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.backbone is None:
            return inputs
        with create_autocast_context(self.precision, self.device, is_backbone=True):
            return self.backbone(inputs)

    def _detect_actions(self, features: Sequence[Tensor], samples: Samples) -> None:
        reach = self.embedding.reach + max(component.reach for component in self.components)
        with create_autocast_context(self.precision, self.device):
            videos = run_in_chunks(self._compute_outputs, features, self.chunk_snippets, reach)
        class_priors = self.class_priors.get_priors()
        for sample, outputs in zip(samples, videos, strict=True):
            min_score = getattr(sample, 'min_score', -np.inf)
            context = dict(class_priors=class_priors, time_base=sample.time_base)
            detections = self.decoder(dict(outputs, **context, min_score=min_score))
            sample.pred_instances = build_instances(sample, *detections, min_score=min_score)
            sample.snippet_scores = outputs['fused']

    def _compute_activations(self, features: Sequence[Tensor]) -> Activations:
        gap = max(self.embedding.gap, *(component.gap for component in self.components))
        batch = PackedBatch.from_sequences(features, gap, self.device)
        rows = batch.features
        if self.standardizer is not None:
            rows = batch.clear_gaps_(self.standardizer(rows))
        if self.augment and self.training:
            augmented = self.augment(rows, batch)
            return self.tcas_head(rows, self.embedding(augmented.features, augmented), batch)
        return self.tcas_head(rows, self.embedding(rows, batch), batch)

    def _compute_outputs(self, features: Sequence[Tensor]) -> list[SnippetOutputs]:
        activations = self._compute_activations(features)
        fold_models = cast(Sequence[PointLocalizer], self.fold_models)
        fold_activations = [model._compute_activations(features) for model in fold_models]
        outputs = average_scores(activations, fold_activations, self.fold_weight)
        for component in self.components:
            outputs.update(component.predict(activations))
        arrays = {name: to_host(rows) for name, rows in outputs.items()}
        return [
            {name: rows[start:end] for name, rows in arrays.items()}
            for start, end in activations.batch.bounds
        ]

    def _run_components(
        self, features: Sequence[Tensor], samples: Samples
    ) -> tuple[Targets, dict[str, Tensor]]:
        activations = self._compute_activations(features)
        points = PackedPoints.from_samples(activations.batch, samples)
        targets = Targets(points, activations, self.background_threshold, self.margin)
        losses: dict[str, Tensor] = {}
        for component in self.components:
            losses.update(component.loss(activations, targets))
        return targets, losses

    def _update_class_priors(self, targets: Targets) -> None:
        # The estimates follow about the last tenth of the run, and at least an epoch.
        window_steps = max(self.progress.epoch_steps + 1, self.progress.max_steps / 10)
        self.class_priors.update_estimates(
            targets.points.rows, targets.points.labels, targets.spans, 1 - 1 / window_steps
        )
