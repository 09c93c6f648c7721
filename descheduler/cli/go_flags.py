"""Flags as Go programs spell them, so that a manifest written for kubernetes-sigs/descheduler works unchanged."""

from collections.abc import Mapping
from typing import Any

import click

from descheduler.cluster.times import parse_duration

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "False", "FALSE"), False
)


def parse_boolean(text: str) -> bool:
    if text not in _BOOLEANS:
        raise ValueError(f"{text!r} is neither true nor false")
    return _BOOLEANS[text]


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def __init__(self, *, allow_zero: bool = False) -> None:
        self._allow_zero = allow_zero

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            seconds = parse_duration(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if not seconds and not self._allow_zero:
            self.fail("it must be longer than 0", param, ctx)
        return seconds


class GoCommand(click.Command):
    """Also takes `--dry_run`, `--dry-run=false`, `-v=3`, and other names for a flag."""

    def __init__(self, *args: Any, aliases: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._aliases = aliases

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: each for each in self.params if isinstance(each, click.Option) for name in each.opts}
        switches: dict[str, bool] = {}
        respelt: list[str] = []
        remaining = iter(args)
        for argument in remaining:
            name, equals, value = argument.partition("=")
            name = name.replace("_", "-")
            name = self._aliases.get(name, name)
            if name not in options:
                respelt.append(argument)
            elif options[name].is_flag:
                try:
                    switches[name] = parse_boolean(value) if equals else True
                except ValueError as error:
                    raise click.BadParameter(str(error), ctx, options[name]) from None
            elif equals:
                respelt += [name, value]
            else:
                # The next argument is this flag's value, whatever it looks like.
                following = next(remaining, None)
                respelt += [name] if following is None else [name, following]
        return super().parse_args(ctx, [name for name, on in switches.items() if on] + respelt)
