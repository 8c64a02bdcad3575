"""Records by key, in bounded memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_MAX_RECORDS = 4096  # should an application put an id in each kind

_Record = TypeVar("_Record")


class Recent(OrderedDict[Hashable, _Record], Generic[_Record]):
    """`use` makes a record if there is none, and forgets the one that was used longest ago."""

    def use(self, key: Hashable, make: Callable[[], _Record]) -> _Record:
        if key in self:
            self.move_to_end(key)
        else:
            self[key] = make()
            if len(self) > _MAX_RECORDS:
                self.popitem(last=False)
        return self[key]
