"""`memguard ui`."""

from __future__ import annotations

import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from memguard.cli.audit_report import say
from memguard.cli.options import JsonOption, PolicyOption, StoreOption, open_guard
from memguard.cli.output import error_console, safe
from memguard.cli.oversight_options import open_as_application


def ui_command(
    store: StoreOption,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="Left out, a free one is chosen.")] = 0,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Allow changes, and record them under this name.")
    ] = None,
    policy: PolicyOption = None,
    browse: Annotated[bool, typer.Option("--open", help="Open it in your browser.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Search the audit log, see rules and findings, and try requests. With --reviewer, also act on them."""
    from memguard.viewer.server import Viewer

    with (
        open_guard(store, policy=policy) if policy else open_as_application(store) as guard,
        Viewer(guard, host, port, reviewer=reviewer, store=store, own_policy=bool(policy)) as viewer,
        suppress(KeyboardInterrupt),
    ):
        if not viewer.loopback:
            warning = "Other machines can reach this address, and nothing is encrypted. Prefer an SSH tunnel."
            error_console.print(safe("Warning:", "bold yellow"), warning, soft_wrap=True)
        say({"url": viewer.url}, f"The viewer is at {viewer.url}\nPress Ctrl+C to stop it.", as_json)
        if browse:
            webbrowser.open(viewer.url)
        viewer.serve_forever()
