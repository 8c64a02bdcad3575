"""A request's body, left in the pieces that it came in, which spares a large one two copies."""

from collections.abc import Iterable

_SMALL_BYTES = 4096


class Body:
    __slots__ = ("pieces", "size")

    def __init__(self, *pieces: bytes) -> None:
        self.pieces, self.size = [*pieces], sum(map(len, pieces))

    def add(self, piece: bytes) -> None:
        if self.pieces and len(self.pieces[-1]) + len(piece) <= _SMALL_BYTES:
            self.pieces[-1] += piece  # or a body sent byte by byte would take many times its size
        else:
            self.pieces.append(piece)
        self.size += len(piece)

    def start(self, size: int) -> bytes:
        return b"".join(_enough(self.pieces, size))[:size]

    def end(self, size: int) -> bytes:
        return b"".join(_enough(reversed(self.pieces), size)[::-1])[-size:]


def _enough(pieces: Iterable[bytes], size: int) -> list[bytes]:
    taken = []
    for piece in pieces:
        taken.append(piece)
        if (size := size - len(piece)) <= 0:
            break
    return taken
