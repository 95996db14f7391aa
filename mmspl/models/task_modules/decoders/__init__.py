"""Decoders: callables that turn snippet scores into detections."""
