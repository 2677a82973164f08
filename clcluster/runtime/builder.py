"""A process of builders.py. It reads a line of JSON for each kernel, and writes an empty line whenever it is ready."""

import json
import sys

from clcluster.runtime.device_cache import cache_of
from clcluster.runtime.selection import targets

if __name__ == "__main__":
    programs = cache_of(targets(sys.argv[1])[0]).programs
    print(flush=True)
    for line in sys.stdin:
        programs.store(*json.loads(line))
        print(flush=True)
