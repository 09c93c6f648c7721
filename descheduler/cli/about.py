"""`descheduler version` and `descheduler completion`."""

import platform

import click
from click.shell_completion import get_completion_class

from descheduler import __version__


@click.command()
def version() -> None:
    """Print the version.

    \b
    Example:
      descheduler version
    """
    click.echo(f"descheduler {__version__} (Python {platform.python_version()})")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell completion script.

    \b
    Examples:
      source <(descheduler completion bash)
      descheduler completion fish > ~/.config/fish/completions/descheduler.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "descheduler", "_DESCHEDULER_COMPLETE").source())
