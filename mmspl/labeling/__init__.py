"""The offline labeler, which turns points into pseudo labels before the detector is trained.

It runs EM with cross-fitted classifiers (``cross_fitting``) and a semi-Markov posterior over the
boundaries (``boundary_em``). ``training_set.label_training_set`` is the entry point.

Shapes use R snippets, B samples, N points, C classes and P sub-actions over all classes.
"""
