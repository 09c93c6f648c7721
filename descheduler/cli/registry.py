"""The installed strategies, found through entry points. The built-in ones register like any other."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from descheduler.errors import InputError

if TYPE_CHECKING:
    from descheduler.decisions.strategy import Strategy

GROUP = "descheduler.strategies"


class _Registry(Mapping[str, "type[Strategy]"]):
    """Imports a strategy on first use, so that a policy pays only for those it names."""

    def __init__(self) -> None:
        from importlib.metadata import EntryPoint, entry_points

        self._entries: dict[str, dict[str, EntryPoint]] = {}
        for entry in entry_points(group=GROUP):
            self._entries.setdefault(entry.name, {})[entry.value] = entry

    def __getitem__(self, name: str) -> "type[Strategy]":
        entry, *rivals = self._entries[name].values()
        if rivals:
            sources = " and ".join(sorted(self._entries[name]))
            raise InputError(f"two installed packages provide the strategy {name}: {sources}; uninstall one")
        try:
            strategy: type[Strategy] = entry.load()
        except Exception as error:  # Importing someone else's package can raise anything.
            raise InputError(f"the strategy {name} cannot be loaded from {entry.value}: {error!r}") from error
        if missing := [part for part in ("point", "schema", "problems") if not hasattr(strategy, part)]:
            raise InputError(f"{entry.value} is registered as the strategy {name}, but has no {' or '.join(missing)}")
        return strategy

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._entries))

    def __len__(self) -> int:
        return len(self._entries)


@cache
def installed_strategies() -> Mapping[str, "type[Strategy]"]:
    return _Registry()
