"""Edges that report their load until standard input closes. Arguments: TARGET EDGE_ID..."""

import sys

from edgepick_client import Reporter

if __name__ == "__main__":
    reporters = [Reporter(sys.argv[1], edge_id, workers=1) for edge_id in sys.argv[2:]]
    sys.stdin.read()
    for reporter in reporters:
        reporter.close()
