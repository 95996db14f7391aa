"""The localizer and its components. Importing this package registers them."""

import mmspl.upstream  # noqa: F401

from .activations import Activations
from .heads.base import LocalizerHead
from .heads.reliability_head import ReliabilityAwareHead
from .heads.softmax_head import SoftmaxTCASHead
from .heads.tcas_head import TCASHead
from .localizers.point_localizer import PointLocalizer
from .losses.completeness_loss import CompletenessLoss
from .losses.dense_loss import DenseLabelLoss
from .losses.focal import PointFocalLoss
from .losses.opa_loss import OPALoss
from .losses.score_contrast_loss import ScoreContrastLoss
from .losses.video_loss import TopKVideoLoss
from .necks.context_embedding import ContextEmbedding
from .necks.identity_embedding import IdentityEmbedding
from .necks.snippet_embedding import SnippetEmbedding
from .targets import Targets
from .task_modules.assigners.base import Assigner
from .task_modules.assigners.click_labeler import ClickLabeler
from .task_modules.assigners.ground_truth import GroundTruthAssigner
from .task_modules.assigners.opa import OPAHead
from .task_modules.assigners.sequence_search import SequenceSearchAssigner
from .task_modules.assigners.spc import RepresentativeSnippetHead, SPCHead
from .task_modules.decoders.refinement_decoder import ProposalRefinementDecoder
from .task_modules.decoders.regression_decoder import RegressionDecoder
from .task_modules.decoders.threshold_decoder import ThresholdDecoder
from .task_modules.decoders.viterbi_decoder import ViterbiDecoder
from .task_modules.feature_mixing import FeatureMixing
from .task_modules.prototype_memory import PrototypeMemory

__all__ = [
    'Activations',
    'Assigner',
    'ClickLabeler',
    'CompletenessLoss',
    'ContextEmbedding',
    'DenseLabelLoss',
    'FeatureMixing',
    'GroundTruthAssigner',
    'IdentityEmbedding',
    'LocalizerHead',
    'OPAHead',
    'OPALoss',
    'PointFocalLoss',
    'PointLocalizer',
    'ProposalRefinementDecoder',
    'PrototypeMemory',
    'RegressionDecoder',
    'ReliabilityAwareHead',
    'RepresentativeSnippetHead',
    'SPCHead',
    'ScoreContrastLoss',
    'SequenceSearchAssigner',
    'SnippetEmbedding',
    'SoftmaxTCASHead',
    'TCASHead',
    'Targets',
    'ThresholdDecoder',
    'TopKVideoLoss',
    'ViterbiDecoder',
]
