"""The task-specific embedding of snippet features."""

from collections.abc import Sequence
from itertools import pairwise

from mmaction.registry import MODELS
from torch import Tensor, nn

from mmspl.errors import InputError
from mmspl.ops.precision import get_compute_dtype
from mmspl.structures.packing import PackedBatch

from ..layers import TemporalConv


@MODELS.register_module()
class SnippetEmbedding(nn.Module):
    """Temporal convolutions with ReLU, separately for each stream.

    Args:
        in_channels: The width of each input stream. The streams are concatenated in the input.
        channels: The width of the embedding.
        depth: The number of convolutions for each stream.
        kernel: Their kernel size, in snippets.
        fusion: ``'late'`` embeds and classifies each stream separately; ``'early'`` treats all as
            one.

    Attributes:
        out_channels: The width of each output stream.
        gap: How many rows the widest single layer reads to either side.
        reach: How many rows to either side can affect an output.
    """

    def __init__(
        self,
        in_channels: int | Sequence[int],
        channels: int = 1024,
        depth: int = 1,
        kernel: int = 3,
        fusion: str = 'late',
    ) -> None:
        super().__init__()
        if fusion not in ('late', 'early'):
            raise InputError(
                f"`fusion` must be 'late' or 'early', not {fusion!r}.",
                code='invalid_value',
                option='fusion',
            )
        self.stream_widths = [in_channels] if isinstance(in_channels, int) else list(in_channels)
        self.in_channels = sum(self.stream_widths)
        self.branch_widths = self.stream_widths if fusion == 'late' else [self.in_channels]
        self.out_channels = [channels] * len(self.branch_widths)
        self.gap = kernel // 2
        self.reach = depth * self.gap
        self.streams = nn.ModuleList()
        for width in self.branch_widths:
            shapes = pairwise([width] + [channels] * depth)
            self.streams.append(nn.Sequential(*(TemporalConv(*shape, kernel) for shape in shapes)))

    def forward(self, features: Tensor, batch: PackedBatch) -> list[Tensor]:
        """Return one (R, channels) embedding for each output stream.

        Args:
            features: (R, in_channels) whose gaps are zero.
            batch: The packing.
        """
        outputs = []
        inputs = features.split(self.branch_widths, dim=1)
        for rows, layers in zip(inputs, self.streams, strict=True):
            rows = rows.to(get_compute_dtype(rows.device))
            for index, layer in enumerate(layers.children()):
                if index > 0:
                    rows = batch.clear_gaps_(rows.clone())
                rows = layer(rows).relu_()
            outputs.append(rows)
        return outputs
