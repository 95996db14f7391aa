"""Process-wide settings that shorten the start-up and the exit of a command."""

import atexit
import gc
import os
import sys
from pathlib import Path
from types import ModuleType

# The commands that build no runner, and so use no model wrapper, strategy or configured optimizer.
_COMMANDS_WITHOUT_RUNNER = frozenset({'predict', 'extract', 'init', 'check'})
# mmengine's classes for sharded training, by module. mmengine imports them unconditionally, and
# they import torch.distributed.fsdp and SymPy, which takes over a second.
_SHARDING_CLASSES = {
    'mmengine._strategy.fsdp': 'FSDPStrategy',
    'mmengine.model.wrappers.fully_sharded_distributed': 'MMFullyShardedDataParallel',
    'mmengine.optim.optimizer.zero_optimizer': 'ZeroRedundancyOptimizer',
}
# The collections of the middle generation between two full collections. Python's default is 10.
_FULL_COLLECTION_INTERVAL = 100


def configure_process(command: str) -> None:
    """Configure a process that runs only the subcommand ``command``, before torch is imported."""
    # Each large tensor gets new memory, and its 4 kB page faults take a seventh of
    # a wide model's step. torch reads this variable at its first allocation.
    if Path('/sys/kernel/mm/transparent_hugepage').is_dir():
        os.environ.setdefault('THP_MEM_ALLOC_ENABLE', '1')

    # Importing torch creates many long-lived objects, which every full collection traverses: while
    # they are created, and again at exit unless they are frozen.
    gc.set_threshold(*gc.get_threshold()[:2], _FULL_COLLECTION_INTERVAL)
    atexit.register(gc.freeze)

    if command in _COMMANDS_WITHOUT_RUNNER:
        for module_name, class_name in _SHARDING_CLASSES.items():
            stub = ModuleType(module_name)
            setattr(stub, class_name, None)
            sys.modules.setdefault(module_name, stub)
