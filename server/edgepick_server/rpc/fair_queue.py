"""The calls that wait. Sites take turns and share the room, and so do the connections of one site."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from edgepick_server.limits import CALL_BYTES, FULL_QUEUE_BYTES, MAX_QUEUE_BYTES, SMALL_MESSAGE_BYTES
from edgepick_server.rpc.parties import Party

T = TypeVar("T")
_Lane = tuple[str, bool]  # a connection's small calls, or its large ones


@dataclass
class _Share(Generic[T]):
    """What one party has waiting, each with its size."""

    lanes: OrderedDict[_Lane, deque[tuple[T, int]]] = field(default_factory=OrderedDict)
    size: int = 0


class FairQueue(Generic[T]):
    def __init__(self) -> None:
        self._shares: OrderedDict[Party, _Share[T]] = OrderedDict()  # in round-robin order, as lanes are
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._shares)

    def has_room(self, party: Party, connection: str, message_bytes: int) -> bool:
        share, is_small = self._shares.get(party), message_bytes <= SMALL_MESSAGE_BYTES
        if self._size >= MAX_QUEUE_BYTES:
            # The nth site may hold an nth of the limit, so a thousand sites hold under nine times the limit.
            held, sites = (share.size, len(self._shares)) if share else (0, len(self._shares) + 1)
            if (held + CALL_BYTES + message_bytes) * sites > MAX_QUEUE_BYTES:
                return is_small and share is None
        if (
            share is None
            or self._size < FULL_QUEUE_BYTES
            or share.size * len(self._shares) < FULL_QUEUE_BYTES
        ):
            return True
        # One client that fills its site's share does not shut out the site's other devices.
        return is_small and (connection, True) not in share.lanes and share.size < MAX_QUEUE_BYTES // 2

    def add(self, item: T, party: Party, connection: str, message_bytes: int) -> None:
        size = min(CALL_BYTES + message_bytes, FULL_QUEUE_BYTES)  # so that no one message shuts others out
        share = self._shares.get(party) or self._shares.setdefault(party, _Share())
        lane = connection, message_bytes <= SMALL_MESSAGE_BYTES
        share.lanes.setdefault(lane, deque()).append((item, size))
        share.size += size
        self._size += size

    def first(self) -> T:
        share = next(iter(self._shares.values()))
        return next(iter(share.lanes.values()))[0][0]

    def move_on(self, *, is_done: bool, ends_turn: bool) -> bool:
        """To the party's next lane, or the next party. Says whether the party's turn has ended."""
        party, share = next(iter(self._shares.items()))
        lane, items = share.lanes.popitem(last=False)
        if is_done:
            _, size = items.popleft()
            share.size -= size
            self._size -= size
        if items:
            share.lanes[lane] = items
        if not share.lanes:
            del self._shares[party]
        elif ends_turn:
            self._shares.move_to_end(party)
        return ends_turn or not share.lanes
