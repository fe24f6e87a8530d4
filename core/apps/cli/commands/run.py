"""`reverie run`."""

from typing import Any

import click

import reverie
from reverie.core.apps.cli.shared import plugin_option, progress_display, resumable, workers_option
from reverie.core.spec.tables import parse_settings

#: Reading a larger table again would take far longer than finding that nothing is left to run.
_MOST_REPEATED = 100


@click.command()
@click.argument("experiment", metavar="NAME|FILE")
@click.option("-o", "--output", metavar="RUN.h5", help="The archive; by default NAME.h5 in this folder.")
@click.option("--only", multiple=True, metavar="CONDITION", help="Run just this condition. Repeatable.")
@click.option("--trials", type=int, metavar="N", help="Trials of each condition.")
@click.option("--seed", type=int, metavar="N", help="The seed of every random draw.")
@workers_option
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key. Repeatable.")
@plugin_option
@click.option(
    "--strategy", "strategies", multiple=True, metavar="NAME", help="Add a strategy as a condition."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler.")
@click.option("--dry-run", is_flag=True, help="Tell the trials, time and disk, and write nothing.")
@click.option("--force", is_flag=True, help="Replace the conditions of --only, or else the whole archive.")
def run(
    experiment: str, settings: tuple[str, ...], scheduler: str | None, dry_run: bool, **options: Any
) -> None:
    """Run an experiment, or what is missing of it, and print its final scores.

    The strategies of --plugin files are added as conditions, unless the experiment uses one already.
    """
    options["overrides"] = parse_settings(settings)
    if dry_run:
        click.echo(reverie.estimate(experiment, **options))
        return
    with resumable():
        failed = reverie.TrialsFailed  # In the `except`, it would start an interrupted import again.
        try:
            with progress_display() as progress:
                outcome = reverie.run(experiment, scheduler=scheduler, progress=progress, **options)
        except failed as error:
            _conclude(error.outcome)
            raise
        _conclude(outcome)


def _conclude(outcome: "reverie.Outcome") -> None:
    if outcome.computed or outcome.conditions <= _MOST_REPEATED:
        click.echo(reverie.show(outcome, tables=["brief", "notes"]))
    else:
        click.echo(
            f"All {outcome.conditions:,} conditions were finished; `reverie show` prints their scores."
        )
    click.echo(f"Archive: {outcome.path}", err=True)
