"""Every limit that the service puts on its clients. docs/api.md and offloading.proto state them to users."""

MAX_ID_LENGTH = 256
MAX_HISTORY = 10_000
MAX_BATCH = 1024
MAX_MESSAGE_BYTES = 4 * 1024 * 1024

# A product or ratio of a few numbers in this range is still a finite double.
LARGEST = 1e30
SMALLEST_DIVISOR = 1e-30

MIN_DEADLINE_SLOTS = 2

MAX_SITES = 1024
MAX_RUNS = 256
IDLE_SECONDS = 600.0  # a ledger that nobody has asked for this long is forgotten
