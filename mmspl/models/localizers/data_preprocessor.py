"""The localizer's data preprocessor."""

from typing import Any

from mmengine.model import BaseDataPreprocessor
from typing_extensions import override

from mmspl.errors import InputError


class PassthroughDataPreprocessor(BaseDataPreprocessor):
    """Leaves a batch on the host. The localizer moves it to the device as it packs it."""

    @override
    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        if not data.get('data_samples') or 'time_base' not in data['data_samples'][0]:
            raise InputError(
                'This model is a localizer, not a recognizer. Call init_localizer and'
                ' inference_localizer from mmspl.apis, or load its data with a PointDataset.',
                code='not_a_recognizer',
            )
        return data
