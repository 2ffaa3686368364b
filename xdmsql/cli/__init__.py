"""The commands: arguments, printing and progress."""

import errno
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from xdmsql.cli import (
    association,
    classification,
    clustering,
    housekeeping,
    reading,
    relational,
    rule_use,
    subtrees,
    writing,
)
from xdmsql.cli.completing import add_completion
from xdmsql.cli.connecting import Settings, connection_options
from xdmsql.cli.placeholders import add_placeholders
from xdmsql.cli.printing import say
from xdmsql.cli.running import mine
from xdmsql.errors import XdmError

INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="xdmsql")
@connection_options
def xdmsql() -> None:
    """Mine data where it lies, in PostgreSQL. To see it work: xdmsql demo"""


xdmsql.add_command(mine)
for module in (writing, reading, housekeeping, association, rule_use, classification, relational, subtrees, clustering):
    for command in module.COMMANDS:
        xdmsql.add_command(command)
for command in (*xdmsql.commands.values(), *mine.commands.values()):
    command.short_help = command.get_short_help_str(limit=200)  # a list of commands would cut it to one line
    add_placeholders(command)
add_completion(xdmsql)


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
    """Or each later flush would fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    gc.set_threshold(100_000)  # looking for cycles slows the imports by a fifth
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # exports say that they are UTF-8, whatever the locale
    status = run()
    gc.freeze()  # or Python would search all modules for cycles as it ends
    sys.exit(status)
