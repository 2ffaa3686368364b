"""Keeping passwords out of recorded SQL. An attached query can name another server, as with dblink."""

import re

_SETTING = re.compile(r"(?i)(password\s*=\s*)(?:''(?>\\.|[^'\\])*+''|'(?>\\.|''|[^'\\])*+'|[^\s']+)")
_IN_URI = re.compile(r"(://[^\s':/]*+:)[^\s']{1,1000}(?=@)")


def without_passwords(text: str) -> str:
    # Steps can be megabytes long, and few have either mark.
    text = _IN_URI.sub(r"\1…", text) if "://" in text else text
    return _SETTING.sub(r"\1…", text) if "password" in text.lower() else text
