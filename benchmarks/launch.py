"""`launch.py CORES COMMAND...` prints the command's seconds and peak resident megabytes.

A child inherits its parent's peak, so the parent has to be a small process like this one.
"""

import os
import resource
import subprocess
import sys
import time

cores, *command = sys.argv[1:]
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(cores) or None])
began = time.perf_counter()
subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
