"""The commands for dropping, checking, listing operators and running the private server."""

from collections.abc import Sequence
from textwrap import dedent

import click

from xdmsql.cli.completion import ITEM_NAME, OPERATOR_NAME, PATH
from xdmsql.cli.connection_options import command, connected, input_file, variables_option
from xdmsql.cli.progress import progress
from xdmsql.cli.terminal_output import harmless, say
from xdmsql.errors import XdmError, counted, listed


@command()
@click.argument("name", metavar="ITEM", type=ITEM_NAME)
@click.option("--cascade", is_flag=True, help="Also drop what derives from it.")
@click.option("--keep-versions", type=int, metavar="N", help="Drop only what is older than its N newest versions.")
def drop(name: str, cascade: bool, keep_versions: int | None) -> None:
    """Remove an item, or one version of it (ITEM@3). An attached table itself is never touched."""
    with connected() as database:
        dropped = database.drop(name, cascade=cascade, keep_versions=keep_versions)
    say(f"Dropped {listed(dropped)}." if dropped else "There is no older version that nothing derives from.")


@command()
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@variables_option
def check(files: Sequence[str], variables: dict[str, str]) -> int:
    """Validate transitions without running them. It needs no server."""
    from xdmsql.api import check

    status = 0
    documents = [input_file(name) for name in files]
    for document in documents:
        try:
            statements = check(document, variables=variables)
            print(harmless(f"{document.label}: valid, {counted(len(statements), 'statement')}"))
        except XdmError as error:
            say(str(error))
            status = max(status, error.exit_status)
    return status


@command()
@click.argument("name", type=OPERATOR_NAME, required=False)
@click.option("--xsd", is_flag=True, help="Print an XML Schema of transitions, for editors.")
def operators(name: str | None, xsd: bool) -> None:
    """List the installed operators, or show one's grammar and an example."""
    from xdmsql.language.grammar import outline
    from xdmsql.language.xsd import transition_schema
    from xdmsql.operators.protocol import operator_named, operator_names

    chosen = [operator_named(one) for one in ([name] if name else operator_names())]
    if xsd:
        print(transition_schema(operator.grammar for operator in chosen), end="")
    elif name:
        print(*outline(chosen[0].grammar), "", dedent(chosen[0].example).strip(), sep="\n")
    else:
        width = max(len(operator.grammar.name) for operator in chosen)
        print(*(f"{operator.grammar.name:{width}}  {operator.grammar.purpose}" for operator in chosen), sep="\n")


@command()
@click.argument("action", type=click.Choice(["start", "stop", "status", "dsn", "upgrade"], case_sensitive=False))
def server(action: str) -> None:
    """Keep the private server running, stop it, say how to reach it, or move its data to a newer PostgreSQL."""
    from xdmsql.postgres.server import PrivateServer

    private = PrivateServer()
    if action == "start":
        private.pin()
    elif action == "stop":
        private.stop()
    elif action == "upgrade":
        from xdmsql.postgres.server_upgrade import upgrade

        with progress():
            outcome = upgrade(private)
        say(outcome)
    if action == "dsn":
        print(private.dsn)
        if not private.running:
            say("The server is not running. Start it with: xdmsql server start")
    else:
        state = "stopped" if not private.running else "running, pinned" if private.pinned else "running"
        print(harmless(f"{state}: {private.home}"))


COMMANDS = (drop, check, operators, server)
