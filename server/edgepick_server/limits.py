"""Every limit that the service puts on its clients. The manual states them to users."""

MAX_ID_LENGTH = 256
MAX_HISTORY = 10_000
MAX_BATCH = 1024
MAX_MESSAGE_BYTES = 4 * 1024 * 1024
MAX_RESPONSE_BYTES = 2 * 4 * MAX_ID_LENGTH + 256  # two ids in UTF-8, and the rest

# A product or ratio of a few numbers in this range is still a finite double.
LARGEST = 1e30
SMALLEST_DIVISOR = 1e-30

MIN_DEADLINE_SLOTS = 2

MAX_REPORT_PERIOD_SECONDS = 60.0
SILENT_PERIODS = 5
MIN_SILENT_SECONDS = 1.0  # so that a hiccup of the network or the server does not silence every edge
RETRY_SECONDS = 60.0

MAX_STREAMS = 2048
QUIET_SECONDS = 60.0  # a stream with no query for this long is ended, and so is a connection with no call
MAX_CONNECTION_CALLS = 512  # HTTP/2 holds further ones back at the client

# Waiting work is measured by the size of its messages, plus a charge for each call.
CALL_BYTES = 4096
FULL_QUEUE_BYTES = 1 << 20  # past this, connections that have their share are shed
MAX_QUEUE_BYTES = 4 << 20  # and past this, all are

MAX_SITES = 1024
MAX_RUNS = 256
IDLE_SECONDS = 600.0  # whatever nobody has asked about for this long is forgotten
BUSY_SECONDS = 60.0

# Each sort of state has a budget of its own, so that a flood of one sort cannot push out another.
SITES_BYTES = 80 << 20
RUNS_BYTES = 48 << 20
RECENT_DECISIONS = 60_000  # in each of two generations: 40 MB in all, with their outcomes
MAX_REPORTING_EDGES = 8192  # 15 MB
