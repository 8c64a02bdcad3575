"""What a device's energy and an edge's price add to a task's cost, in seconds."""

from dataclasses import dataclass, fields

from edgepick_client.checks import check_number

_LARGEST = 1e12  # so that a product of two stays within the service's range
_LOWEST_CHARGE = 0.1  # so that an empty battery raises the rate of exchange tenfold
_SECONDS_IN_AN_HOUR = 3600.0


@dataclass(frozen=True, slots=True)
class Surcharges:
    compute_watts: float
    upload_watts: float
    seconds_per_joule: float
    seconds_per_money: float
    charge: float = 1.0

    def __post_init__(self) -> None:
        for each in fields(self):
            check_number(each.name, getattr(self, each.name), 0, 1 if each.name == "charge" else _LARGEST)

    def of_computing(self, seconds: float) -> float:
        return self._of_energy(self.compute_watts * seconds)

    def of_uploading(self, seconds: float) -> float:
        return self._of_energy(self.upload_watts * seconds)

    def of_renting(self, seconds: float, price_per_hour: float) -> float:
        return self.seconds_per_money * price_per_hour * seconds / _SECONDS_IN_AN_HOUR

    def _of_energy(self, joules: float) -> float:
        return joules * self.seconds_per_joule / max(self.charge, _LOWEST_CHARGE)
