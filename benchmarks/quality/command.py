"""The command line of a benchmark that plays a policy on families of fleets."""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from edgepick_policy.errors import UserError
from edgepick_policy.policy import load_policy


def print_tables(
    module: str, description: str, measure: Callable[[str, int, Callable], dict[str, str]], fleets: int
) -> None:
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.quality.{module}", description=description)
    parser.add_argument("--policy", default="default", metavar="FILE", help="by default, the bundled one")
    parser.add_argument("--fleets", type=int, default=fleets, metavar="N", help="of each family")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes to run at once")
    options = parser.parse_args()
    if options.fleets < 2 or options.jobs < 1:
        parser.error("give at least 2 fleets and 1 job")
    try:
        version = load_policy(options.policy).version
    except UserError as error:
        parser.error(str(error))
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        tables = measure(options.policy, options.fleets, pool.map if options.jobs > 1 else map)
    print(f"{version} on {options.fleets} fleets of each family. Misses and Cost are over the best rival's.")
    print("", *tables.values(), sep="\n\n")
