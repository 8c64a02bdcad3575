"""The conditions of `where`, as SQL whose values are parameters."""

from edgepick_simulator.traces.source import INVISIBLE, tidy
from edgepick_simulator.traces.spec import Condition, Matches, Not

_EXACT_INTEGERS = 2**53  # larger ones, such as ids, would equal their neighbours as floats


def condition_sql(text: str, condition: Condition, name: str) -> tuple[str, dict[str, object]]:
    """SQL that says whether the SQL `text` meets the condition, and its parameters, called after `name`."""
    if isinstance(condition, Not):
        sql, parameters = condition_sql(text, condition.test, name)
        return f"(NOT {sql})", parameters
    if isinstance(condition, Matches):
        return f"regexp_matches({text}, ${name})", {name: condition.matches}
    words, flags, numbers = [], [], []
    for choice in condition:
        if isinstance(choice, bool):
            flags.append(str(choice).lower())
        elif isinstance(choice, str) or (isinstance(choice, int) and abs(choice) >= _EXACT_INTEGERS):
            words.append(tidy(str(choice)))
        else:
            numbers.append(float(choice))
    visible = f"translate({text}, '{INVISIBLE}', '')"
    tidied = rf"""CASE WHEN regexp_full_match({text}, '[!-~]*') THEN {text}
        ELSE trim(regexp_replace({visible}, '[\s\p{{Z}}]+', ' ', 'g')) END"""
    tests = {
        f"{name}_words": (tidied, words),
        f"{name}_flags": (f"lower({text})", flags),
        f"{name}_numbers": (f"TRY_CAST({text} AS DOUBLE)", numbers),
    }
    used = {key: test for key, test in tests.items() if test[1]}
    sql = " OR ".join(f"list_contains(${key}, {value})" for key, (value, _) in used.items())
    return f"coalesce({sql}, false)", {key: choices for key, (_, choices) in used.items()}
