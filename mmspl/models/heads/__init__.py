"""Heads: components that compute class scores or losses from the embedding."""
