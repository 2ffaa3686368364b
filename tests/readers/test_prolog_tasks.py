"""Aleph's and Popper's tasks, loaded as they are."""

import io
import random
import re
from pathlib import Path

import pytest

from xdmsql.errors import XdmError
from xdmsql.language.prolog import OutsideDatalog, Program
from xdmsql.readers.facts import Facts
from xdmsql.readers.files import File
from xdmsql.readers.sheet import SheetOptions

GRANDPARENT = Path(__file__).parents[2] / "examples" / "grandparent.b"
POPPER = {
    "bk.pl": "".join(f"size(b{n}, {n}). tint(b{n}, mix({'red' if n % 2 else 'blue'}, 1)).\n" for n in range(24))
    + "warm(mix(red, 1)).\nlarge(X) :- X >= 12, !.\nshow([H|_]) :- write(H).",
    "exs.pl": "".join(f"{'pos' if n % 2 and n >= 12 else 'neg'}(fits(b{n})).\n" for n in range(24)),
    "bias.pl": """
        head_pred(fits, 1). body_pred(size, 2). body_pred(tint, 2). body_pred(P, 1) :- test(P, _).
        test(warm, tint). test(large, int). type(P, (T,)) :- test(P, T).
        type(fits, (box,)). type(size, (box, int)). type(tint, (box, tint)).
        :- clause(C), #count{V : var_type(C, V, box)} != 1.
        """,
}


def _read(*files):
    return Facts(io.BytesIO(), SheetOptions(), []).read_all([File.at(file) for file in files])


def _covered(db, model, task):
    return {row["unit"] for row in db.classify(model, task).rows() if str(row["class"]).lower() == "true"}


def test_an_aleph_task_needs_no_option(module_db):
    task = module_db.load(GRANDPARENT)
    positives = {f"{row['arg1']},{row['arg2']}" for row in task.rows(table="grandparent")}
    assert len(positives) == 7
    assert _covered(module_db, module_db.mine_classifier(task), task) == positives


def test_a_popper_task_needs_no_option_and_loads_back(module_db, write, tmp_path):
    task = module_db.load([write(name, text) for name, text in POPPER.items()], name="boxes")
    assert _covered(module_db, module_db.mine_classifier(task), task) == {f"b{n}" for n in range(13, 24, 2)}
    module_db.export(task, to=tmp_path / "boxes.xml", with_data=True)
    module_db.drop("boxes", cascade=True)
    (back,) = module_db.apply(tmp_path / "boxes.xml")
    assert "large" in module_db.mine_classifier(back).text()


def test_rules_beside_plain_facts_are_background(module_db, write):
    item = module_db.load(
        write("towns.pl", "town(a). town(b). town(c). road(a, b). near(b, c). near(X, Y) :- road(X, Y).")
    )
    found = module_db.mine_atomsets(item, key="town", mode="near(+town, _)", count=1)
    assert [row["count"] for row in found.rows() if "near" in row["pattern"]] == [2]


@pytest.mark.parametrize(
    "rule",
    [
        "q([H|_]) :- r(H).",
        "q(X) :- r(X), member(X, [a]).",
        "q(f(X)) :- r(X).",
        "q(X) :- !, r(X).",
        "q(X) :- (r(X) -> s(X) ; t(X)).",
    ],
)
def test_what_is_outside_datalog_is_refused_as_that(write, rule):
    write("t.f", "p(a).")
    with pytest.raises(OutsideDatalog) as refused:
        _read(write("t.b", f":- modeh(1, p(+t)). :- modeb(1, q(+t)).\nr(a).\n{rule}"))
    assert refused.value.place.line == 3


def test_only_files_within_the_folder_are_consulted(write):
    write("t.f", "p(a)."), write("more.pl", "q(a).")
    declarations = ":- modeh(1, p(+t)). :- modeb(*, q(-t)). "
    assert _read(write("t.b", declarations + ":- [more].")).modes == ("p(+t)", "q(+-t)")
    with pytest.raises(XdmError, match="within this one's folder"):
        _read(write("t.b", declarations + ":- ['../more']."))


PIECES = r"""
    ( ) [ ] , , . . :- ; ! | -> not \+ = is < + - * / # { } X Y _ a 1 2.5 'q' ' % 0'a var true fail
    p q r modeb modeh determination set clauselength consult pos type body_pred direction max_body
    """
SMALL_TASKS = [
    {
        "t.b": ":- modeh(1, p(+t, #c)). :- modeb(*, q(+t, -t)). :- set(clauselength, 3).\n"
        "q(X, Y) :- r(X) ; X < Y, not r(Y).\nr(1).",
        "t.f": "p(1, f(a)).",
    },
    {
        "bk.pl": "r(a).\nq(X) :- r(X), !.",
        "exs.pl": "pos(p(a)).",
        "bias.pl": "max_body(2). body_pred(q, 1). type(P, (t,)) :- body_pred(P, 1).\n:- #count{V : v(V)} != 1.",
    },
]


def check_generated_tasks(count, seed):
    """Change a few tokens of a task's file. It is refused with our own error, or its rules and modes parse."""
    draw, pieces, accepted = random.Random(seed), PIECES.split(), 0
    for _ in range(count):
        task = dict(draw.choice(SMALL_TASKS))
        name = draw.choice(list(task))
        tokens = re.findall(r"\w+\s*|:-\s*|\S\s*", task[name])
        for _ in range(draw.randint(1, 2)):
            at = draw.randrange(len(tokens))
            tokens[at : at + draw.randint(0, 2)] = draw.choices(pieces, k=draw.randint(0, 2)) or [" "]
        task[name] = "".join(tokens)
        files = [File(name, stream=io.BytesIO(text.encode())) for name, text in task.items()]
        try:
            read = Facts(io.BytesIO(), SheetOptions(encoding="utf-8"), []).read_all(files)
        except XdmError:
            continue
        accepted += 1
        if read:
            list(Program(read.background).clauses())
            assert all(len(Program(mode).goals()) == 1 for mode in read.modes)
    return accepted


def test_generated_tasks_give_only_our_errors():
    assert check_generated_tasks(500, seed=0) > 50
