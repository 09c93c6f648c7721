"""Seeded damage to text and to plain data, for tests that bad input gets an error and never a traceback."""

import copy

FRAGMENTS = [
    *"\n\t :-?,[]{}&*!|>'\"#%@`\\\x00\x1b\x85\u00a0\u2028\ufeff\U0001f600",
    *["\n  ", "\n- ", ": ", "---\n", "<<: ", "&a ", "*a ", "!!str ", "!!set ", "{{ .x }}", "${X}", "|\n", "? ", "null"],
    *["1e999", "9" * 40, "-1", "0x", "010", ".inf", "\\ud800", "%YAML 1.1\n"],
]
ODD_VALUES = [None, True, False, 0, -1, 1.5, 2**63, 10**30, "", " ", "x", "20%", "1e99", "nan", "\x1b[2J", "a\nb", "\0"]
ODD_VALUES += [[], {}, [None], [[]], [{}], ["a", 1], {"a": None}, {"a": {"b": [1]}}, {"name": []}, {"": ""}]


def damaged_text(text, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 2, 10, 60])
        text = text[:start] + rng.choice([rng.choice(FRAGMENTS), "", text[start:end] * 2]) + text[end:]
    return text


def damaged_data(data, rng):
    """A copy with a few values replaced, dropped, misspelt or copied to another place."""
    data = copy.deepcopy(data)
    for _ in range(rng.randint(1, 3)):
        if not (places := list(_places(data))):
            break
        (holder, key), (other, other_key) = rng.choice(places), rng.choice(places)
        match rng.randrange(6):
            case 0:
                del holder[key]
            case 1 if isinstance(key, str):
                holder[rng.choice([key.lower(), key.upper(), key + "s", key[1:]])] = holder.pop(key)
            case 2 if isinstance(key, str) and isinstance(other_key, str):
                holder[other_key] = copy.deepcopy(other[other_key])
            case 3:
                holder[key] = copy.deepcopy(other[other_key])
            case _:
                holder[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    return data


def _places(data):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield data, key
            yield from _places(data[key])
