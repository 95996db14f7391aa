"""Seeds that depend on (seed, step, rank) only, so that resuming needs no stored random state."""

import random

import numpy as np
import torch

# Key components that keep the random streams of one step independent.
SHUFFLE_STREAM = 0
LOADING_STREAM = 1
MODEL_STREAM = 2
FOLD_STREAM = 3

SeedKey = tuple[int, ...]


def derive_seed(*key: int) -> int:
    """Return the seed that non-negative integers hash to."""
    return int(np.random.SeedSequence(key).generate_state(1)[0])


def seed_global_generators(*key: int) -> None:
    """Seed the global generators of torch, NumPy and Python.

    Args:
        *key: Non-negative integers that are hashed into one seed, such as
            ``(seed, MODEL_STREAM, step, rank)``.
    """
    seed = derive_seed(*key)
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
