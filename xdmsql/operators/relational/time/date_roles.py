"""What the name of a column of dates says of it: whether a row starts then, ends then, or was changed then."""

import re
from enum import IntEnum, auto


class Role(IntEnum):
    """What a date's name says of it. Those that come first make the better time for a row."""

    CREATED = auto()
    START = auto()
    UNKNOWN = auto()
    END = auto()  # or any later stage, planned or past
    REWRITTEN = auto()  # even its being in the past tells that nothing has happened since
    BIRTH = auto()


JOINING = "hire|join|found|launch|releas|publish|regist|sign(ed)? ?up|since|establish|enrol|open"
_NAMES = {
    Role.BIRTH: r"\b(birth|dob\b|born\b|bday)|birth\b",
    Role.REWRITTEN: r"\b(last|latest|recent|next\b|updat|upd\b|modif|chang|edited|mtime|refresh|sync|touch)",
    Role.END: (
        r"\b(due|expir|requir|schedul|planned|expect|deadline|promis|estimat|end(s|ed|date|time)?\b|until|to\b|thru|"
        r"ship|deliver|return|clos|delet|remov|archiv|cancel|churn|terminat|finish|complet|resolv|refund|"
        r"discontinu|death|died|left\b|matur|renew|settl|approv|repaid|default)"
    ),
    Role.CREATED: r"\b(creat|insert|recorded|logged|added|entered|ctime)",
    Role.START: rf"\b(start|begin|from\b|order|placed|issu|book|appl|submit|occur|{JOINING})",
}
_PLAIN_WORDS = {"date", "time", "timestamp", "datetime", "day", "ts", "dt", "at", "on", "when", "utc"}


def role(relation: str, column: str) -> Role:
    """Tell a date's role from its name. In a table of shipments, `shipped` is the start."""
    words, stem = name_words(column), name_words(relation).split()[-1:] or [""]
    telling = [word for word in words.split() if word not in _PLAIN_WORDS]
    if not telling or (len(telling) == 1 and len(telling[0]) > 3 and stem[0].startswith(telling[0][:4])):
        return Role.BIRTH if re.search(_NAMES[Role.BIRTH], words) else Role.START
    return next((one for one, names in _NAMES.items() if re.search(names, words)), Role.UNKNOWN)


def name_words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
    return re.sub(r"\b(date(?=[a-z]{3})(?!time))|(?<=[a-z]{3})(?=date\b)(?<!lastup)", r"\1 ", spaced)
