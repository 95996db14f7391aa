"""The same as ``mmspl test``."""

import sys

from mmspl.cli import main

if __name__ == '__main__':
    sys.argv.insert(1, 'test')
    sys.exit(main())  # Without arguments, it also configures the process.
