"""Runs a command and prints its seconds and peak MiB.

It is a small process of its own because Linux counts a parent's peak memory as its child's.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    code = subprocess.call(sys.argv[1:])
    print(f"\n{time.perf_counter() - start} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024}")
    sys.exit(code)
