"""Pose tracks from DeepLabCut and SLEAP: file discovery, parsing and feature extraction."""
