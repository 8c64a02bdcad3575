"""The base of every table that users write in a scenario file."""

from typing import Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from edgepick_policy.errors import suggestion


def shown(value: object) -> str:
    """The start of a value, for a message."""
    try:
        return f"{value!r:.60}"
    except (ValueError, RecursionError):  # thousands of digits, or of brackets
        return "a value too large to show"


def one_of(*words: str) -> BeforeValidator:
    def check(word: Any) -> str:
        text = word.strip().lower() if isinstance(word, str) else shown(word).lower()
        if text not in words:
            raise ValueError(f"unknown value {shown(word)}: {suggestion(text, words)}")
        return text

    return BeforeValidator(check)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    place: ClassVar[str] = ""  # where the table's keys go, told to a user who puts one elsewhere

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        # Checked first, because a misspelt key would otherwise be reported as a missing one.
        if isinstance(table, dict):
            for key in table:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {shown(key)}: {cls._advice(str(key))}")
        return table

    @classmethod
    def _advice(cls, key: str) -> str:
        places = [
            other.place for other in Settings.__subclasses__() if other.place and key in other.model_fields
        ]
        return f"it belongs {' or '.join(places)}" if places else suggestion(key, cls.model_fields)
