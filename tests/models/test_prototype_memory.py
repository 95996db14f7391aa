import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmspl.models import PrototypeMemory


def add_candidates(memory, labels, confidences):
    """Add candidates with one prototype each, whose angle is its confidence."""
    labels, confidences = np.array(labels, dtype=np.int64), np.array(confidences, dtype=float)
    prototypes = np.zeros((len(labels), 2, 2), dtype=np.float32)
    prototypes[:, 0] = 3 * np.column_stack([np.cos(confidences), np.sin(confidences)])
    indices = memory.select_admissible(labels, confidences)
    memory.add_candidates(
        labels[indices], confidences[indices], prototypes[indices], np.ones_like(indices)
    )


def read_confidences(memory):
    prototypes, offsets = memory.read_prototypes()
    angles = np.arcsin(prototypes[:, 1].numpy())
    return [np.sort(part) for part in np.split(angles, offsets[1:-1])]


@given(st.integers(0, 10**6))
def test_memory_retains_most_confident_candidates_of_epoch(seed):
    rng = np.random.default_rng(seed)
    labels, confidences = rng.integers(0, 3, 20), rng.uniform(-1, 1, 20)
    memory = PrototypeMemory(4, 2, 2, proposals_per_class=3)
    for part in np.split(np.arange(20), np.sort(rng.integers(0, 20, 3))):
        add_candidates(memory, labels[part], confidences[part])
    assert len(memory.read_prototypes()[0]) == 0
    memory.commit_candidates()
    for label, stored in enumerate(read_confidences(memory)):
        np.testing.assert_allclose(stored, np.sort(confidences[labels == label])[-3:], atol=1e-5)


def test_commit_replaces_only_classes_with_candidates():
    memory = PrototypeMemory(2, 2, 2, proposals_per_class=2)
    add_candidates(memory, [0, 0, 1], [0.9, 0.8, 0.7])
    memory.commit_candidates()
    add_candidates(memory, [0], [0.1])
    memory.commit_candidates()
    np.testing.assert_allclose(np.concatenate(read_confidences(memory)), [0.1, 0.7], atol=1e-5)


def test_loaded_state_replaces_what_was_read_before():
    source, memory = (PrototypeMemory(1, 2, 2, proposals_per_class=1) for _ in range(2))
    for instance, confidence in ((source, 0.2), (memory, 0.9)):
        add_candidates(instance, [0], [confidence])
        instance.commit_candidates()
        add_candidates(instance, [0], [confidence])
        read_confidences(instance)
    memory.load_state_dict(source.state_dict())
    np.testing.assert_allclose(read_confidences(memory)[0], [0.2], atol=1e-5)
    assert memory.select_admissible(np.array([0]), np.array([0.5])).tolist() == [0]
