"""Names, labels and messages are other people's text, so every view passes them through here."""

import unicodedata

# Controls, invisible formatting such as right-to-left overrides, and halves of surrogate pairs.
_UNSAFE = frozenset({"Cc", "Cf", "Cs"})


def clean(text: str) -> str:
    """One line that cannot steer a terminal or forge a log entry. Line breaks and tabs become spaces."""
    if text.isprintable():
        return text
    return "".join(" " if char.isspace() else "" if unicodedata.category(char) in _UNSAFE else char for char in text)
