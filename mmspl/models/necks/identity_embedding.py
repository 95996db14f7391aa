"""The neck of a model whose head embeds the features itself."""

from collections.abc import Sequence

from mmaction.registry import MODELS

from mmspl.errors import InputError

from .snippet_embedding import SnippetEmbedding


@MODELS.register_module()
class IdentityEmbedding(SnippetEmbedding):
    """Passes the concatenated streams to the head unchanged.

    Args:
        in_channels: The width of each input stream.
    """

    def __init__(self, in_channels: int | Sequence[int]) -> None:
        super().__init__(in_channels, depth=0, kernel=1, fusion='early')
        self.out_channels = [self.in_channels]


def validate_feature_width(expected_width: int, input_widths: Sequence[int]) -> None:
    """Reject a neck that changes the width, for a component that reads the input features.

    Args:
        expected_width: The width of the neck's output, for which the component was built.
        input_widths: The width of each input stream.
    """
    if expected_width != sum(input_widths):
        raise InputError(
            f"HR-Pro's components read the {sum(input_widths)} input channels, but the neck gives"
            f' {expected_width}. Use an IdentityEmbedding.',
            code='invalid_value',
            location='model.embedding',
        )
