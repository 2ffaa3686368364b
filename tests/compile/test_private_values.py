"""Secrets and contact details are told alike in Python and in SQL, and real signals are left alone."""

import psycopg
import pytest

from xdmsql.compile.private_values import is_private, private_fields, private_value
from xdmsql.steps import Sql, joined, literal

PRIVATE = [
    ("password", "hunter2"),
    ("staff.PasswordHash", "c2VjcmV0"),
    ("Contraseña", "gato"),
    ("API-Key", "abcdef"),
    ("salt", "x8Kq2m"),
    ("ssn", "900-00-1"),
    ("homephone", 28303384290),
    ("contact/Phone/@number", "555 0134"),
    ("telefono_cliente", "91 123 45 67"),
    ("credit_card_no", "2223000048400011"),
    ("address2", "47 MySakila Drive"),
    ("Straße", "Am Markt 3"),
    ("EMail", "root@localhost"),
    ("client_ip", "::ffff:1:2"),
    ("note", "write to ann@example.org today"),
    ("x", "$2b$12$" + "a" * 53),
    ("x", "$argon2id$v=19$m=65536,t=3,p=4$c2FsdA$aGFzaA"),
    ("x", "pbkdf2_sha256$260000$salt$hash"),
    ("x", "0123456789abcdef" * 2),
    ("x", "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0."),
    ("x", "4111 1111 1111 1111"),
    ("x", "DE89370400440532013000"),
    ("x", "192.0.2.17"),
    ("x", "2001:db8::17"),
    ("x", "+44 20 7946 0000"),
    ("x", "12 Old Mill Road, Leeds"),
]
SIGNALS = [
    ("PhoneService", "No phone service"),
    ("phone", "yes"),
    ("telephone", "A192"),
    ("has_email", True),
    ("has_password", "false"),
    ("email_opt_in", "weekly"),
    ("token_count", 1234567),
    ("token", "running"),
    ("salt", "0.12345"),
    ("address", "U"),
    ("address_city", "New York"),
    ("address_id", 123456),
    ("country", "United Kingdom"),
    ("password_changed_at", "2026-04-01 10:00:00"),
    ("hotel", "1234567"),
    ("card", "gold"),
    ("product_id", "0123456789abcdef" * 2),
    ("StockCode", "123-45-6789"),
    ("app_version", "1.2.3.4"),
    ("x", "4006381333931"),
    ("x", "10:20:30"),
    ("x", "logo@2x.png"),
    ("x", "3 @ 1.50"),
    ("x", "+12.5"),
    ("email", None),
]


@pytest.fixture(scope="module")
def connection(module_dsn):
    with psycopg.connect(module_dsn()) as opened:
        yield opened


@pytest.mark.parametrize(("cases", "expected"), [(PRIVATE, True), (SIGNALS, False)])
def test_python_and_sql_tell_private_values_from_signals(connection, cases, expected):
    assert [case for case in cases if is_private(case[1], case[0]) != expected] == []
    tests = joined(", ", (private_value(literal(value), name) for name, value in cases))
    answers = connection.execute(f"SELECT {tests}").fetchone()
    assert [case for case, answer in zip(cases, answers, strict=True) if answer != expected] == []


def test_a_field_is_private_if_most_of_its_values_are(connection):
    fields = [
        ("age", Sql("n")),
        ("login", Sql("CASE WHEN n < 5 THEN 'p' || n || '@example.org' ELSE 'none' END")),
        ("remark", Sql("CASE WHEN n = 1 THEN 'ann@example.org' ELSE 'fine ' || n END")),
        ("phone", Sql("5550100 + n")),
        ("fax", Sql("NULL")),
    ]
    step = private_fields(Sql("SELECT n FROM generate_series(1, 50) n"), fields)
    assert connection.execute(str(step.query())).fetchall() == [(1,), (3,)]
