"""Losses on points, pseudo labels and video-level labels."""
