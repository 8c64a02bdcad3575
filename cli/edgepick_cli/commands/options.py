"""Options that several commands take."""

from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

Seed = Annotated[int, Parameter(validator=Number(gte=0, lt=2**63))]
Count = Annotated[int | None, Parameter(validator=Number(gte=1, lte=1_000_000))]
Changes = Annotated[list[str] | None, Parameter(name="--set", json_list=False)]
