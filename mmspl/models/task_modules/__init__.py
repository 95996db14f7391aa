"""Assigners, decoders, augmentation and the state that they keep."""
