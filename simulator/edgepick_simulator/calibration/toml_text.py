"""Writes TOML with comments. Ids come from the network, so all text goes through `quoted`."""


def quoted(text: str) -> str:
    """A TOML string, which is also safe in a comment and on a terminal."""
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in text)
    return f'"{"".join(escaped)}"'


def line(key: str, value: object, comment: str = "") -> str:
    return f"{key} = {_value(value)}" + (f"  # {comment}" if comment else "")


def _value(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case str() if "\\" in value and "'" not in value and value.isprintable():
            return f"'{value}'"  # keeps a regular expression readable
        case str():
            return quoted(value)
        case float():
            return repr(float(f"{value:.4g}"))
        case list():
            return f"[{', '.join(map(_value, value))}]"
        case dict():
            pairs = (
                line(key if key.isascii() and key.isidentifier() else quoted(key), v)
                for key, v in value.items()
            )
            return f"{{ {', '.join(pairs)} }}"
    return str(value)
