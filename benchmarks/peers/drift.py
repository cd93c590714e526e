"""Prints the seconds that Evidently's drift report takes, once its tables are in memory: drift HISTORY TRAFFIC"""

import statistics
import sys
import timeit

from evidently import Report
from evidently.presets import DataDriftPreset

from benchmarks.peers.tables import plain_inputs, read

if __name__ == "__main__":
    history, traffic = (plain_inputs(read(path)) for path in sys.argv[1:])
    times = timeit.repeat(lambda: Report([DataDriftPreset()]).run(traffic, history).dict(), number=1, repeat=3)
    print(statistics.median(times))
