"""Every limit that the service puts on its clients. The manual states them to users."""

from edgepick.v1.limits import MAX_AHEAD_SECONDS as MAX_AHEAD_SECONDS
from edgepick.v1.limits import MAX_ID_LENGTH as MAX_ID_LENGTH

MAX_HISTORY = 10_000
MAX_BATCH = 1024
MAX_MESSAGE_BYTES = 4 * 1024 * 1024
MAX_ID_BYTES = 4 * MAX_ID_LENGTH  # in UTF-8
MAX_RESPONSE_BYTES = 4 * MAX_ID_BYTES + 256  # two ids, a split, an address, and the rest
MAX_EDGE_KINDS = 256  # that an edge says it takes
MAX_LISTED_KINDS = 32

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

# Calls of one method that gRPC holds for the server. It cancels some new ones past the first, and then all.
FULL_PENDING_CALLS, MAX_PENDING_CALLS = 512, 640

# Waiting work is measured by the size of its messages, plus a charge for each call.
CALL_BYTES = 8192
SMALL_MESSAGE_BYTES = 16 << 10
FULL_QUEUE_BYTES = 2 << 20  # past this, sites that have their share are shed
MAX_QUEUE_BYTES = 8 << 20  # and past this, so is a call that would take its site past an equal share

MAX_SITES = 1024
MAX_RUNS = 256
IDLE_SECONDS = 600.0  # whatever nobody has asked about for this long is forgotten
BUSY_SECONDS = 60.0
ESTABLISHED_SECONDS = 1.0  # between a site's first and last uses, for it to count as more than a name

# When all sites together are past their budget, the largest pays. Runs have a budget of their own.
SITES_BYTES = 176 << 20
RUNS_BYTES = 48 << 20
MAX_SITE_DECISIONS = 120_000  # 44 MB
MAX_SITE_ESTIMATES = 65_536  # of running times and links, and as many records of health: 25 MB each
