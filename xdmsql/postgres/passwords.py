"""Keeping passwords out of what is recorded. An attached query can name another server too, as with dblink."""

import re

from psycopg import ConnectionInfo, pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

_SETTING = re.compile(r"(?i)(password\s*=\s*)(?:''(?>\\.|[^'\\])*+''|'(?>\\.|''|[^'\\])*+'|[^\s']+)")
_IN_URI = re.compile(r"(://[^\s':/]*+:)[^\s']{1,1000}(?=@)")


def without_passwords(text: str) -> str:
    # Steps can be megabytes long, and few have either mark.
    text = _IN_URI.sub(r"\1…", text) if "://" in text else text
    return _SETTING.sub(r"\1…", text) if "password" in text.lower() else text


def without_secrets(dsn: str, reached: ConnectionInfo) -> tuple[str, bool]:
    """Spell a DSN for storing, and tell whether a secret was left out.

    It names the server, database and role that were reached, so that no later variable can lead elsewhere.
    """
    given = conninfo_to_dict(dsn)
    # libpq marks passwords with a star, and SCRAM keys as options for debugging.
    secrets = {option.keyword.decode() for option in pq.Conninfo.get_defaults() if option.dispchar in (b"*", b"D")}
    implied = {"host": reached.host, "port": reached.port, "dbname": reached.dbname, "user": reached.user}
    kept = {key: value for key, value in given.items() if key not in secrets}
    return make_conninfo("", **(kept if "service" in given else implied | kept)), kept != given
