"""`reverie list`, `describe`, `new` and `check`."""

import sys
from typing import Any

import click

import reverie
from reverie.core.apps.cli.shared import plugin_option
from reverie.core.spec.tables import parse_settings


@click.command("list")
@click.argument("kind", required=False)
@plugin_option
def list_all(**options: Any) -> None:
    """List the plugins and shipped experiments, and any plugin that is broken.

    KIND is strategy, network, sequences, metric or experiment.
    """
    click.echo(reverie.catalogue(**options))


@click.command()
@click.argument("name", metavar="NAME|FILE")
@plugin_option
@click.option("--source", is_flag=True, help="Print the file that defines it, as a start for your own.")
def describe(**options: Any) -> None:
    """Show a plugin's parameters, or an experiment's conditions and settings."""
    click.echo(reverie.describe(**options))


@click.command()
@click.argument("kind")
@click.argument("name")
@click.option("-o", "--output", "folder", default=".", metavar="FOLDER", help="By default this folder.")
@click.option("--package", is_flag=True, help="Write an installable package, with an entry point and tests.")
@click.option("--torch", is_flag=True, help="Write a network that is a PyTorch module.")
def new(**options: Any) -> None:
    """Write a plugin or an experiment that works as it is. Nothing is overwritten.

    KIND is strategy, network, sequences, metric or experiment.
    """
    click.echo(reverie.new(**options))


@click.command()
@click.argument("target", metavar="NAME|FILE")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Set a parameter. Repeatable.")
@click.option("--trials", type=int, default=5, metavar="N", help="Paired trials of a strategy; by default 5.")
@plugin_option
def check(settings: tuple[str, ...], **options: Any) -> None:
    """Test a plugin, all those of a file, or an experiment.

    The exit status is 1 if a check fails.
    """
    failed = reverie.CheckFailed  # In the `except`, it would start an interrupted import again.
    try:
        click.echo(reverie.check(overrides=parse_settings(settings), **options))
    except failed as error:
        click.echo(error.report)
        sys.exit(1)
