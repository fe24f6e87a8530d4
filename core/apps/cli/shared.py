"""Options and displays that several commands share. Nothing here is slow to import."""

import _thread
import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

import click

archive_argument = click.argument("archive", metavar="RUN.h5")
plugin_option = click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE.py", help="Load plugins from this file. Repeatable."
)
workers_option = click.option(
    "--workers", type=int, metavar="N", help="Local processes; by default all cores."
)


@contextlib.contextmanager
def progress_display(title: str = "Trials") -> Iterator[Callable[[int, int], None]]:
    """A `progress` for `reverie.run`: a bar on a terminal, and otherwise a line now and then."""
    if not sys.stderr.isatty():
        last = [0.0, -1.0]

        def line(done: int, total: int) -> None:
            if done != last[1] and (done == total or time.monotonic() - last[0] > 5):
                last[:] = time.monotonic(), done
                click.echo(f"{title}: {done:,}/{total:,}", err=True)

        yield line
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    # No refreshing thread, because workers are forked meanwhile.
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *columns,
        console=console.Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
        transient=True,
    )
    task = bar.add_task(title)

    def advance(done: int, total: int) -> None:
        bar.start()
        bar.update(task, completed=done, total=total, refresh=True)

    try:
        yield advance
    finally:
        bar.stop()


@contextlib.contextmanager
def resumable() -> Iterator[None]:
    """Let Ctrl-C and SIGTERM stop a run in good order, and say how to go on."""
    status = 128 + signal.SIGINT
    repeats: list[threading.Timer] = []

    def terminate(number: int, _: object) -> None:
        nonlocal status
        status = 128 + number
        raise KeyboardInterrupt

    def raise_again(unraisable: "sys.UnraisableHookArgs") -> None:
        # Python drops an interrupt that lands in a finaliser of h5py's, or in a callback from LLVM.
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            repeats.append(threading.Timer(0.01, _thread.interrupt_main))
            repeats[-1].start()
        else:
            hook(unraisable)

    hook, sys.unraisablehook = sys.unraisablehook, raise_again
    in_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, terminate) if in_main else None
    try:
        try:
            yield
        finally:  # What the dropped interrupt cut short may fail first, as numba's compiler does.
            for repeat in repeats:
                repeat.join()
    except KeyboardInterrupt:
        click.echo("Stopped. Finished trials are kept, and the same command resumes the run.", err=True)
        sys.exit(status)
    finally:
        sys.unraisablehook = hook
        if in_main:
            signal.signal(signal.SIGTERM, before)
