"""The future stays hidden where tables are joined by types, modes or rules, and not by foreign keys."""

import pytest

from xdmsql import InputError

# No table of accounts exists, so there is no key to find. Only a penalty after a loan tells that it is bad.
BANK = """
    CREATE SCHEMA bank; SET LOCAL search_path = bank;
    CREATE TABLE loan AS
    SELECT id, 1000 + id AS account_id, date '2020-01-01' + id AS date, id % 5 = 0 AS bad
    FROM generate_series(1, 100) id;
    CREATE TABLE payment AS
    SELECT account_id, account_id::text AS written, date - 30 AS date, 'deposit' AS kind FROM loan
    UNION ALL SELECT account_id, account_id::text, date + 200, 'penalty' FROM loan WHERE bad
    """
ACCOUNT = "loan(id: +loan, account_id: -account)"
FINED = "fined(L) :- loan(id: L, account_id: A), payment(account_id: A, kind: penalty)."
BIASES = {
    "types": {},
    "modes": {"mode": [ACCOUNT, "payment(account_id: +account, kind: #)"]},
    "text": {"mode": [ACCOUNT, "payment(written: +account, kind: #)"]},
    "rules": {"background": FINED},
}


@pytest.fixture(scope="module")
def bank(module_db):
    module_db.sql(BANK)
    return module_db.attach(schema="bank")


@pytest.mark.parametrize("bias", BIASES.values(), ids=BIASES)
def test_later_rows_stop_a_learner_or_stay_hidden(module_db, bank, bias):
    def leaves(**moment):
        return len(module_db.mine_tree(bank, key="loan", class_="bad", **bias, **moment).rows())

    with pytest.raises(InputError, match="rows of payment from after their own date"):
        leaves()
    assert (leaves(at="date"), leaves(at="now")) == (1, 2)


def test_an_account_s_later_loans_stop_a_learner(module_db, bank):
    module_db.sql("CREATE TABLE bank.twice AS SELECT id, id / 2 AS account_id, date, bad FROM bank.loan")
    loans = module_db.attach("bank.twice", "bank.payment", name="repeated")
    modes = ["twice(id: +twice, account_id: -account)", "twice(account_id: +account, id: -twice)"]
    with pytest.raises(InputError, match="rows of twice from after their own date"):
        module_db.mine_classifier(loans, key="twice", class_="bad", mode=modes)
