"""Registers every component. Configs name this module in ``custom_imports``."""

import mmspl.upstream

# isort: split
import mmspl.datasets
import mmspl.engine
import mmspl.evaluation
import mmspl.models
import mmspl.visualization.visualizer  # noqa: F401
