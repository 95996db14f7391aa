"""Cross-validation of the whole pipeline on the training set's points.

This package splits the training set, and turns out-of-fold scores into a choice of settings, a
calibration of the decoder and metrics for each class. ``mmspl.engine`` trains the fold models.

Shapes use R snippets, N points, K detections and C classes.
"""
