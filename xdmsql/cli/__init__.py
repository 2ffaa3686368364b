"""The commands: arguments, printing and progress."""

import errno
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from xdmsql.cli import admin_commands, read_commands, write_commands
from xdmsql.cli.connection_options import Settings, connection_options
from xdmsql.cli.family_commands import FamilyGroup, MineGroup
from xdmsql.cli.terminal_output import say
from xdmsql.errors import XdmError

INTERRUPTED = 130


@click.group(cls=FamilyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="xdmsql")
@connection_options
def xdmsql() -> None:
    """Mine data where it lies, in PostgreSQL. To see it work: xdmsql demo"""


@xdmsql.group(cls=MineGroup)
@connection_options
def mine() -> None:
    """Run an everyday statement without writing XML."""


for command in (*write_commands.COMMANDS, *read_commands.COMMANDS, *admin_commands.COMMANDS):
    xdmsql.add_command(command)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status."""
    settings = Settings()
    try:
        status = xdmsql.main(arguments, "xdmsql", standalone_mode=False, obj=settings)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        say("Interrupted. What was not finished left nothing behind.")
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return 1
    except Exception as error:
        if settings.debug:
            raise
        if isinstance(error, XdmError):
            say(str(error))
            return error.exit_status
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            _discard_output()
            say(f"Writing failed: {error.strerror}. Free some space, or write elsewhere.")
            return 1
        say(f"xdmsql failed unexpectedly: {type(error).__name__}: {error}. Run it with --debug to see where.")
        return 1
    return status if isinstance(status, int) else 0


def _discard_output() -> None:
    """Send standard output nowhere, or each later flush would fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    gc.set_threshold(500_000)  # imports, rows and patterns make many small objects, and few cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # exports say that they are UTF-8, whatever the locale
    status = run()
    gc.freeze()  # or Python would search all modules for cycles as it ends
    sys.exit(status)
