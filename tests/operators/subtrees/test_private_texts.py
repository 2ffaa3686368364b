"""Secrets and contact details become neither leaves nor words."""

import random
import re
import string

import pytest

from xdmsql.compile.private_texts import SHORT_WORD, SHORT_WORD_LENGTH
from xdmsql.compile.private_values import is_private

PRIVATE = ("example", "boss", "hunter2", "5550100", "c4ca4238")


@pytest.fixture(scope="module")
def db(module_db, tmp_path_factory):
    records = (
        f'<user kind="k{n % 2}" password="hunter2{n % 2}"><phone>41{n % 2}5550100</phone>'
        f"<plan>{('gold', 'iron')[n % 2]}</plan>"
        f"<note>{('urgent', 'later')[n % 2]}, ask boss{n % 2}@example.org</note>c4ca4238{'a' * 23}{n % 2}</user>"
        for n in range(12)
    )
    path = tmp_path_factory.mktemp("private") / "users.xml"
    path.write_text(f"<users>{''.join(records)}</users>")
    module_db.load(path)
    return module_db


def check(item, *kept):
    whole = "".join(item.xml())
    assert [word for word in PRIVATE if word in whole] == []
    assert all(word in whole for word in kept)
    fields = "other text (12), @password (12), note (12), phone (12)"
    assert f"Left out the secrets or contact details in these texts: {fields}." in item.notes


@pytest.mark.sql_heavy
def test_subtrees_keep_the_fields_and_the_harmless_values(db):
    check(db.mine_subtrees("users", values=True, count=6, max_size=2), "gold", "phone")


@pytest.mark.parametrize("method", ["xrules", "cba"])
def test_rules_on_values(db, method):
    model = db.mine_classifier("users", class_="kind", method=method, values=True, max_size=1)
    check(model, "gold" if method == "xrules" else "")
    assert [row["class"] for row in db.classify(model.name, "users")] == ["k0", "k1"] * 6


def test_words_around_an_address_stay(db):
    check(db.mine_classifier("users", class_="kind", method="irc"), "urgent", "gold")
    check(db.mine_clusters("users", measure="content", clusters=2), "urgent")


def test_clusters_by_values(db):
    check(db.mine_clusters("users", measure="tag", values=True, clusters=2), "gold")


def test_structure_alone_reads_no_text(db):
    assert not any("private" in step.name for step in db.mine_subtrees("users", count=6, max_size=2).steps)


def test_the_short_words_that_skip_the_test_would_pass_it():
    draw = random.Random(0)
    alphabets = (string.digits + ".", string.hexdigits, string.ascii_letters + string.digits + ".")
    texts = [
        "".join(draw.choices(one, k=n)) for one in alphabets for n in range(SHORT_WORD_LENGTH + 1) for _ in range(99)
    ]
    words = [text for text in [*texts, "1.2.3.4", "a@b.cc", "{MD5}", "37828224631000"] if re.search(SHORT_WORD, text)]
    assert len(words) > 3000 and not any(map(is_private, words))
