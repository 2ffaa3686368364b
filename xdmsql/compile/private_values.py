"""Secrets and contact details, told by a field's name and by its values, so that they stay out of results.

A name alone never decides: `phone` may hold yes and no, and `salt` grams. It chooses the regular expression that the
values are held against. Those are written in the part of the syntax that Python and PostgreSQL share.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

from xdmsql.compile.placement import by_shard
from xdmsql.steps import Sql, Step, joined, sql

SAMPLED_ROWS = 200

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_UNDER_ANY_NAME = "|".join(
    [
        r"[^\s@]@[^\s@/]*[^\s@/.]\.(?!png|jpg|gif|svg)[A-Za-z][A-Za-z]",  # an e-mail address, also within a text
        r"^\$(?:2[abxy]?|[1567yPHS]|argon2[a-z]*|apr1|scrypt|pbkdf2[a-z0-9-]*)\$\S{8}",  # crypt(3) and its heirs
        r"^(?:pbkdf2|scrypt|argon2|bcrypt|sha1|sha256|md5|SCRAM-SHA)[A-Za-z0-9_:-]*\$\S{8}",
        r"^\{(?:S?SHA[0-9]*|S?MD5|CRYPT|bcrypt)\}",
        r"eyJ[A-Za-z0-9_-]+\.eyJ",  # a JSON Web Token
        r"-----BEGIN [A-Z ]*PRIVATE KEY",
        r"^(?:[sr]k_(?:live|test)_|sk-|gh[opsu]_|github_pat_|glpat-|xox[abps]-|AKIA|AIza|Bearer )[A-Za-z0-9_-]{16}",
        r"://[^\s/:@]+:[^\s/@]+@",  # a URL with a password
        r"^\+[1-9][0-9]{0,2}[ (-][0-9][0-9 ().-]{6,}$|^\+[1-9][0-9]{8,14}$|^\([0-9]{3}\) ?[0-9]{3}-[0-9]{4}$",
        r"^[0-9]+[A-Za-z]? (?:\S+ )+(?:Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Parkway)\.?(?:,|$)",
    ]
)
# Codes of products, orders and versions may look like these.
_UNLESS_A_CODE = "|".join(
    [
        r"^(?:md5|\*|\\x)?[0-9A-Fa-f]{32,}$",  # a digest
        r"^(?:4[0-9]{3}|5[1-5][0-9]{2}|6011)(?:[ -]?[0-9]{4}){3}$|^3[47][0-9]{2}[ -]?[0-9]{6}[ -]?[0-9]{5}$",  # a card
        r"^[0-9]{3}-[0-9]{2}-[0-9]{4}$|^[0-9]{3}-[0-9]{3}-[0-9]{4}$",  # American social security and phone numbers
        r"^[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4})(?: ?[0-9]{4}){2}[A-Z0-9 ]{2,}$",  # an IBAN
        rf"^{_OCTET}(?:\.{_OCTET}){{3}}(?:/[0-9]+)?$",
        r"^(?:[0-9A-Fa-f]+:){5,7}[0-9A-Fa-f]+$|^[0-9A-Fa-f]{4}(?::[0-9A-Fa-f]+)*::[0-9A-Fa-f:]*(?:/[0-9]+)?$",
    ]
)
_CODE_NAME = re.compile(
    r"(?:_(?:id|key|ref|no|ver)|code|sku|uuid|guid|version|release|build|commit|revision|isbn|ean|gtin|upc|oid"
    r"|product|item|article|part|model|category)(?:_?(?:id|number|[0-9]+))?$"
)

_NO_FLAG = r"^(?!(?:[Yy]es|YES|[Nn]one|NONE|[Nn]ull|NULL|[Tt]rue|TRUE|[Ff]alse|FALSE|N/A|n/a|[Uu]nknown)$)..."
_NO_AMOUNT = r"^(?!-?[0-9]+\.[0-9]+$)"
# A stem that starts with _ must start a word.
_VALUES_BY_STEM = {
    "pass_?(?:word|wd|wort|phrase|code)|_pwd?|_pass_?hash|secret|kennwort|mot_?de_?passe|contrasena|_senha|wachtwoord"
    "|_haslo|пароль|密码|パスワード|credentials?|security_?answer|_cv[vc]|_otp|_pin(?!_?code)"
    "|(?:api|access|private|secret|auth|licen[cs]e|encryption|signing|session)_?key"
    "|(?:api|access|auth|refresh|reset|session|bearer|csrf)_?token|(?:recovery|reset|verification)_?code": _NO_FLAG,
    "token|_salt|cookie|_nonce": _NO_AMOUNT + r"(?:(?=.*[0-9])\S{6,}|\S{20,})$",
    "phone|telefon[eo]?|telefoon|_tel|fax|mobile?|_cell|celular|_movil|_handy|msisdn|whatsapp|телефон|电话|手机|電話"
    "|card|_cc|_pan|iban|bank_?account|_ssn|social_?security|national_?(?:id|insurance)|_nino|passport|tax_?id"
    "|drivers?_?licen[cs]e|_dni|_nif|_cpf|_bsn|pesel|aadhaa?r|personnummer|codice_?fiscale|身份证": (
        _NO_AMOUNT + r"(?:[^0-9]*[0-9]){6}"
    ),
    "mail|courriel|correo|почта|邮箱|メール": r"\S@\S| at |\[at\]",
    "add?ress?e?|_addr|street|strasse|anschrift|_rue|direccion|_calle|endereco|indirizzo|адрес|地址|住所": (
        _NO_AMOUNT + r"(?=.*(?:[0-9 ,@]|[^ -~])).{5}"
    ),
    "_ip|_ipv": r"[0-9A-Fa-f][.:][0-9A-Fa-f]*[.:]|^[0-9]{8,}$",
}
# Words that may follow a stem and leave its meaning. Any other, as in `phone_service` or `address_city`, changes it.
_QUALIFIERS = (
    "[0-9]+|s|number|num|no|nr|nummer|numero|line|value|text|hash|hashed|digest|salt|md5|sha|enc|encrypted|plain|raw"
    "|home|work|office|business|private|primary|secondary|alt|old|new|billing|shipping|full"
    "|customer|user|client|cliente|kunde|contact|electronico|号码|号|番号|アドレス"
)
_NAMED = [(re.compile(f"(?:{stems})(?:_?(?:{_QUALIFIERS}))*$"), values) for stems, values in _VALUES_BY_STEM.items()]
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_NAME = 60


def _words(name: str) -> str:
    """Spell `billing/@E-Mail` as `_billing_e_mail`, without the accents of Latin letters."""
    bare = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", name[-_LONGEST_NAME:]))
    spaced = _WORD_START.sub("_", unicodedata.normalize("NFC", bare)).casefold()
    return "_" + re.sub(r"[\W_]+", "_", spaced).strip("_")


@cache
def private_pattern(name: str = "") -> str:
    """Give the regular expression that finds a private value in the field of this name or path."""
    words = _words(name)
    named = [values for stems, values in _NAMED if stems.search(words)]
    is_code = _CODE_NAME.search(words) and not named
    return "|".join([*named, _UNDER_ANY_NAME, *([] if is_code else [_UNLESS_A_CODE])])


def is_private(value: object, name: str = "") -> bool:
    """Tell whether a value that has reached the client is a secret or a contact detail."""
    return value is not None and re.search(private_pattern(name), str(value)[:1000], re.ASCII | re.DOTALL) is not None


def private_value(value: Sql, name: str = "") -> Sql:
    """Make the condition that a value of any type is a secret or a contact detail. It is never null."""
    return sql(
        """(left(({value})::text, 1000) COLLATE "C" ~ {pattern}) IS TRUE""", value=value, pattern=private_pattern(name)
    )


def private_fields(rows: Sql, fields: Sequence[tuple[str, Sql]]) -> Step:
    """Find the fields in which at least half of the sampled distinct values are private, as rows of their places.

    `rows` is a query, and each field a name with an expression over that query's columns.
    """
    patterns = list(dict.fromkeys(private_pattern(name) for name, _ in fields))
    sample = sql(
        "SELECT ARRAY[{values}]::text[] AS held FROM ({rows}) unit LIMIT {most}",
        values=joined(", ", (sql('({value})::text COLLATE "C"', value=value) for _, value in fields)),
        rows=rows,
        most=SAMPLED_ROWS,
    )
    return Step(
        "private_fields",
        """
        SELECT place::integer - 1 AS place
        FROM (
            SELECT DISTINCT place, left(value, 1000) COLLATE "C" AS value
            FROM ({sample}) sample, unnest(held) WITH ORDINALITY field (value, place)
            WHERE value <> ''
        ) found
        GROUP BY place
        HAVING 2 * count(*) FILTER (WHERE value ~ ({patterns}::text[])[({chosen}::integer[])[place]]) >= count(*)
        ORDER BY place
        """,
        sample=by_shard(sample),
        patterns=patterns,
        chosen=[patterns.index(private_pattern(name)) + 1 for name, _ in fields],
    )


def private_note(names: Iterable[str]) -> str:
    """Word the run's note about the fields whose values were kept out of its result."""
    return f"Left out as secrets or contact details: {', '.join(names)}. Name a field to use its values."
