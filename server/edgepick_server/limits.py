"""Every limit that the service puts on its clients. docs/api.md and docs/operating.md state them to users."""

MAX_ID_LENGTH = 256
MAX_HISTORY = 10_000
MAX_BATCH = 1024
MAX_MESSAGE_BYTES = 4 * 1024 * 1024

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

# All that the server remembers fits in one budget. Each sort of state has a fixed share of it, so that a
# flood of one sort cannot push out another.
STATE_BYTES = 160 << 20
SITES_BYTES = STATE_BYTES * 50 // 100
RUNS_BYTES = STATE_BYTES * 10 // 100
RECENT_BYTES = STATE_BYTES * 20 // 100
REPORTS_BYTES = STATE_BYTES * 20 // 100
