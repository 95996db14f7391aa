"""The public Python API: one function for each command.

Names are imported on first use, so ``import mmspl.apis`` does not load torch.

Where a function has the name of its module, the name refers to the module. Import the function
from there, as in ``from mmspl.apis.train import train``.
"""

import importlib
from typing import Any

# The module that defines each public function.
_FUNCTION_MODULES = {
    'aggregate_metrics': 'seed_sweep',
    'check_data': 'check',
    'export_pseudo_labels': 'detector_export',
    'inference_localizer': 'inference',
    'init_config': 'init',
    'init_localizer': 'inference',
    'load_config': 'config',
    'run_seed_sweep': 'seed_sweep',
    'write_ethogram': 'ethogram',
    'write_report': 'report',
}
# The modules whose public function has the same name.
_COMMAND_MODULES = (
    'extract',
    'label',
    'merge',
    'predict',
    'prepare',
    'summarize',
    'test',
    'train',
    'validate',
)

__all__ = sorted([*_FUNCTION_MODULES, *_COMMAND_MODULES])


def __getattr__(name: str) -> Any:
    if name in _FUNCTION_MODULES:
        return getattr(importlib.import_module(f'{__name__}.{_FUNCTION_MODULES[name]}'), name)
    if name in _COMMAND_MODULES:
        return importlib.import_module(f'{__name__}.{name}')
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
