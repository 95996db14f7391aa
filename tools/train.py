"""The same as ``mmspl train``."""

import sys

from mmspl.cli import main

if __name__ == '__main__':
    sys.argv.insert(1, 'train')
    sys.exit(main())  # Without arguments, it also configures the process.
