"""The entry point of ``python -m mmspl``."""

import sys

from mmspl.cli import main

sys.exit(main())
