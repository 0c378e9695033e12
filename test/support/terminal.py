"""Runs argv on a pseudo-terminal, and relays it to this process's own pipes."""

import os
import pty
import sys

sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))
