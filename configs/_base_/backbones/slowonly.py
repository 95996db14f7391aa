# MMAction2's SlowOnly, under another key so that it does not clash with a localizer's `model`.
_base_ = ['mmaction::_base_/models/slowonly_r50.py']

recognizer = _base_.pop('model')
