"""The same trains in each representation of the paper, its other examples, and awkward names and values."""

from xml.sax.saxutils import escape

import pytest

from tests.operators.relational import naive
from xdmsql.language.prolog import written_symbol

pytestmark = pytest.mark.sql_heavy

# Each car has a length, a roof and its loads.
TRAINS = {
    "t1": [("long", "none", ["circle"]), ("short", "peaked", ["triangle", "circle"])],
    "t2": [("short", "none", ["circle"]), ("long", "flat", ["triangle"])],
    "t3": [("short", "flat", ["hexagon"])],
    "t4": [("long", "peaked", [])],
}
CARS = [(t, f"c{n}", *car) for t, cars in TRAINS.items() for n, car in enumerate(cars, 1)]
SHORT_AND_CLOSED = {t for t, _, length, roof, _ in CARS if length == "short" and roof != "none"}
SHORT_WITH_CIRCLE = {t for t, _, length, _, loads in CARS if length == "short" and "circle" in loads}


def found(db, item):
    """The individuals of each row, on which its count, its SQL and `why` must agree."""
    answers = []
    for row in item.rows():
        by_sql = sorted(tuple(one.values()) for one in db.sql(row["sql"]))
        assert len(by_sql) == row["count"], row
        assert sorted(tuple(one.values()) for one in item.why(row["id"])) == by_sql, row
        answers.append({key[0] if len(key) == 1 else key for key in by_sql})
    return answers


def evaluated(db, *statement, **options):
    return found(db, db.apply(naive.evaluation(*statement, **options))[0])


def mined(db, source, key, modes, measures, literals=3):
    bias = "".join(f"<MODE>{escape(mode)}</MODE>" for mode in modes)
    return db.apply(
        f'<MINE-RELATIONAL-RULE><SOURCE item="{source}"/><KEY relation="{key}" variable="K"/>'
        f'<BIAS max-literals="{literals}">{bias}</BIAS><MEASURES>{measures}</MEASURES><OUTPUT Name="mined"/>'
        "</MINE-RELATIONAL-RULE>"
    )[0]


def test_trains_as_csv_files_with_keys(module_db, write):
    files = [
        write("train.csv", "Id\n" + "\n".join(TRAINS)),
        write("car.csv", "Id,Train,Length,Roof Kind\n" + "\n".join(f"{t}{c},{t},{n},{r}" for t, c, n, r, _ in CARS)),
        write("load.csv", "car,shape\n" + "\n".join(f"{t}{c},{s}" for t, c, *_, loads in CARS for s in loads)),
    ]
    keys = {"keys": ["train.Id", "car.Id"], "foreign_keys": ["car.Train=train.Id", "load.car=car.Id"]}
    module_db.load(files, name="csv trains", **keys)
    atomsets = ["car(train: K, length: short, roof_kind: R), R \\= none", "car(C, K, short, _), load(C, circle)"]
    assert evaluated(module_db, "csv trains", "train", atomsets) == [SHORT_AND_CLOSED, SHORT_WITH_CIRCLE]
    assert SHORT_WITH_CIRCLE in found(module_db, module_db.mine_atomsets("csv trains", key="train", support=0.5))


def test_trains_as_attached_tables_with_a_composite_key(module_db):
    module_db.sql(
        "CREATE SCHEMA rail;"
        "CREATE TABLE rail.car (train text, n text, length text, roof text, PRIMARY KEY (train, n));"
        "CREATE TABLE rail.load (train text, n text, shape text, FOREIGN KEY (train, n) REFERENCES rail.car);"
        f"INSERT INTO rail.car VALUES {', '.join(str(car[:4]) for car in CARS)};"
        f"INSERT INTO rail.load VALUES {', '.join(str((t, c, s)) for t, c, *_, loads in CARS for s in loads)}"
    )
    module_db.attach(schema="rail")
    atomsets = ["load(T, N, circle)", "car(T, M, short, _), M \\= N", "not load(T, N, _)"]
    assert evaluated(module_db, "rail", "car", atomsets, variable="T,N") == [
        {(t, c) for t, c, *_, loads in CARS if "circle" in loads},
        {("t1", "c1"), ("t2", "c2")},
        {("t4", "c1")},
    ]
    assert found(module_db, module_db.mine_atomsets("rail", key="car", support=0.5))


@pytest.mark.parametrize(
    ("train", "car", "load"),
    [
        ('<TRAIN name="{}">{}</TRAIN>', '<CAR length="{}" roof="{}">{}</CAR>', '<LOAD shape="{}"/>'),
        (
            "<train><name>{}</name>{}</train>",
            "<car><length> {} </length><roof>{}</roof>{}</car>",
            "<load><shape>{}</shape></load>",
        ),
        (
            '<train name="{}"><cars>{}</cars></train>',
            '<car length="{}"><roof>{}</roof><cargo><loads>{}</loads></cargo></car>',
            '<load shape="{}"/>',
        ),
    ],
)
def test_trains_as_xml(module_db, write, train, car, load):
    cars = {t: "".join(car.format(n, r, "".join(map(load.format, s))) for n, r, s in own) for t, own in TRAINS.items()}
    module_db.load(write("yard.xml", f"<yard>{''.join(train.format(*pair) for pair in cars.items())}</yard>"))
    atomsets = [
        "car(train_id: K, length: short, roof: R), R \\= none",
        "car(train_id: K, car_id: C, length: short), load(car_id: C, shape: circle)",
        *(f"train(train_id: K, name: {name})" for name in TRAINS),
    ]
    closed, circle, *ids = evaluated(module_db, "yard", "train", atomsets)
    names = {number: name for (number,), name in zip(ids, TRAINS, strict=True)}
    assert [set(map(names.get, keys)) for keys in (closed, circle)] == [SHORT_AND_CLOSED, SHORT_WITH_CIRCLE]
    assert circle in found(module_db, module_db.mine_atomsets("yard", key="train", support=0.5))


def test_xml_with_namespaces_and_elements_inside_their_like(module_db, write):
    parts = '<p:part n="1"><p:part n="2"><sub><p:part n="3" xml:lang="it"/></sub></p:part></p:part><p:part n="4"/>'
    module_db.load(write("parts.xml", f'<all xmlns="urn:a" xmlns:p="urn:p">{parts}</all>'))
    rules = naive.background("""
        within(A, B) :- part(part_id: A, parent_id: B).
        within(A, C) :- within(A, B), within(B, C).
    """)
    atomsets = ["within(A, K), part(part_id: A, lang: it)", "part(part_id: K, n: < 3)"]
    above, first_two = evaluated(module_db, "parts", "part", atomsets, rules)
    assert above == first_two
    assert len(above) == 2


def facts_of(train, prefix):
    for _, c, length, roof, loads in (car for car in CARS if car[0] == train):
        yield from (f"car({train}, {prefix}{c})", f"{length}({prefix}{c})", f"{roof}({prefix}{c})")
        for n, shape in enumerate(loads):
            yield from (f"load({prefix}{c}, {prefix}{c}l{n})", f"{shape}({prefix}{c}l{n})")


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{fact}.\n" for t in TRAINS for fact in (f"eastbound({t})", *facts_of(t, t))),
        "".join(f"eastbound({t}) :-\n  {', '.join(facts_of(t, ''))}.\n" for t in TRAINS),
    ],
    ids=["flat", "ground clauses that all have a c1"],
)
def test_trains_as_prolog(module_db, write, text):
    module_db.load(write("east.pl", text))
    rules = """
        polygon(X) :- triangle(X).
        polygon(X) :- hexagon(X).
        part(X, Y) :- car(X, Y).
        part(X, Z) :- part(X, Y), load(Y, Z).
        named(t1). named(t4).
        plain(T) :- named(T), not hexagon(_), not (car(T, C), short(C)).
    """
    atomsets = [
        "car(K, C), short(C), not none(C)",
        "car(K, C), short(C), load(C, L), circle(L)",
        "part(K, P), polygon(P)",
        "car(K, C), long(C), short(C)",
        "plain(K)",
    ]
    assert evaluated(module_db, "east", "eastbound", atomsets, naive.background(rules)) == [
        SHORT_AND_CLOSED,
        SHORT_WITH_CIRCLE,
        {"t1", "t2", "t3"},
        set(),
        {"t4"} if ":-" in text else set(),  # a flat hexagon is there for every train
    ]
    modes = ["car(+eastbound, -car)", "short(+car)", "load(+car, -load)", "circle(+load)"]
    assert SHORT_WITH_CIRCLE in found(
        module_db, mined(module_db, "east", "eastbound", modes, '<SUPPORT count="2"/>', 4)
    )
    assert len(evaluated(module_db, "east", "short", ["load(K, L), circle(L)"])[0]) == 2


def test_trains_as_terms(module_db, write):
    lists = (", ".join(f"c({n}, {r}, [{', '.join(s)}], {5 * len(s)})" for n, r, s in cars) for cars in TRAINS.values())
    module_db.load(
        write("terms.pl", "".join(f"eastbound({t}, [{cars}]).\n" for t, cars in zip(TRAINS, lists, strict=True)))
    )
    atomsets = [
        "eastbound(K, T), member(C, T), arg(1, C, short), not arg(2, C, none)",
        "eastbound(K, T), member(C, T), arg(1, C, short), arg(3, C, L), member(circle, L)",
        "eastbound(K, T), nth1(2, T, C), functor(C, c, 4)",
        "eastbound(K, T), member(C, T), arg(4, C, W), number(W, N), N > 6",
    ]
    assert evaluated(module_db, "terms", "eastbound", atomsets) == [
        SHORT_AND_CLOSED,
        SHORT_WITH_CIRCLE,
        {"t1", "t2"},
        {"t1"},
    ]


def rule_figures(item, body, head):
    wanted = naive.parsed(body, "K"), naive.parsed(f"{body}, {head}", "K")
    return [
        (row["count"], pytest.approx(float(row["confidence"])))
        for row in item.rows()
        if naive.equivalent(naive.parsed(row["body"], "K"), wanted[0])
        and naive.equivalent(naive.parsed(f"{row['body']}, {row['head']}", "K"), wanted[1])
    ]


def test_likes_has_prefers(module_db, write):
    facts = """
        kid(ann). kid(bo). kid(cy). kid(di).
        likes(ann, piglet). likes(ann, ice-cream). likes(ann, dolphin). likes(bo, piglet). likes(bo, ice-cream).
        likes(cy, dolphin). has(ann, ball). has(bo, kite). has(cy, ball). has(di, kite).
        prefers(ann, dolphin, ball). prefers(cy, dolphin, ball). prefers(bo, kite, piglet).
    """
    module_db.load(write("kids.pl", facts))
    atomsets = ["likes(K, piglet), likes(K, ice-cream)", "likes(K, A), has(K, B), prefers(K, A, B)"]
    assert evaluated(module_db, "kids", "kid", atomsets) == [{"ann", "bo"}, {"ann", "cy"}]
    modes = ["likes(+kid, -thing)", "has(+kid, -thing)", "prefers(+kid, +thing, +thing)"]
    rules = mined(module_db, "kids", "kid", modes, '<SUPPORT count="2"/><CONFIDENCE threshold="0.5"/>')
    assert rule_figures(rules, "likes(K, A), has(K, B)", "prefers(K, A, B)") == [(2, 2 / 3)]
    assert {"ann", "cy"} in found(module_db, rules)


def test_towns_and_roads(module_db, write):
    facts = """
        town(bari). town(barletta). town(foggia). town(trani).
        is_a(a14, road). is_a(ss16, road). is_a(adriatico, water). is_a(murge, hills). is_a(fs, rail).
        intersects(bari, ss16). intersects(barletta, a14). intersects(foggia, a14). intersects(trani, fs).
        adjacent_to(bari, adriatico). adjacent_to(barletta, adriatico). adjacent_to(trani, adriatico).
        adjacent_to(foggia, murge).
    """
    module_db.load(write("apulia.pl", facts))
    body = "intersects(K, R), is_a(R, road), adjacent_to(K, W)"
    assert evaluated(module_db, "apulia", "town", [f"{body}, is_a(W, water)"]) == [{"bari", "barletta"}]
    modes = ["intersects(+town, -thing)", "adjacent_to(+town, -thing)", "is_a(+thing, #)"]
    rules = mined(module_db, "apulia", "town", modes, '<SUPPORT count="2"/><CONFIDENCE threshold="0.6"/>', 4)
    assert rule_figures(rules, body, "is_a(W, water)") == [(2, 2 / 3)]


def test_mined_rules_with_background_and_object_identity_after_an_import(db, write):
    db.load(write("web.pl", "site(a). site(b). site(c). to(a, b). to(b, a). to(c, c). to(a, c)."))
    (rules,) = db.apply(
        '<MINE-RELATIONAL-RULE><SOURCE item="web"/><KEY relation="site"/>'
        + naive.background("way(X, Y) :- to(X, Y). way(X, Z) :- way(X, Y), to(Y, Z).")
        + '<BIAS max-literals="2" identity="YES"><MODE>to(+site, -site)</MODE><MODE>way(+site, +site)</MODE></BIAS>'
        '<MEASURES><SUPPORT count="1"/><CONFIDENCE threshold="0.1"/></MEASURES><OUTPUT Name="rules"/>'
        "</MINE-RELATIONAL-RULE>"
    )
    before, exported = found(db, rules), db.export("rules", with_data=True)
    db.drop("web", cascade=True)
    db.apply(exported)
    assert {"a", "b"} in before
    assert found(db, db["rules"]) == before


def test_a_rule_that_meets_an_example_only_under_negations(module_db, write):
    module_db.load(write("pair.pl", "e(t1) :- a(x), b(y). e(t2) :- a(y). e(t3) :- b(x)."))
    rules = naive.background("thing(x). thing(y). free(X) :- thing(X), not a(X), not b(X).")
    assert evaluated(module_db, "pair", "e", ["e(K), free(x)", "e(K), free(_)"], rules) == [{"t2"}, {"t2", "t3"}]


TEXTS = ["O'Neil", "a\\b", "100% %s", "{x} {", "two\nlines", "Upper", '"q"', "$1 --", "é😀", "not", "5", "a,b) :- c."]


def test_awkward_names_and_constants_stay_text(module_db, pg_of_module):
    table, column = '"Odd {s} %"."It\'s ""%s"" {t}"', '"A\\ {b} %s\'"'
    pg_of_module.execute(f'CREATE SCHEMA "Odd {{s}} %"; CREATE TABLE {table} ("Id" int PRIMARY KEY, {column} text)')
    with pg_of_module.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in enumerate(TEXTS):
            copy.write_row(row)
    pg_of_module.execute('CREATE TABLE "Odd {s} %".other (n int)')
    module_db.attach(schema="Odd {s} %", name="odd")
    relation, name = written_symbol('It\'s "%s" {t}'), written_symbol("A\\ {b} %s'")
    key, each = "It's &quot;%s&quot; {t}", [{n} for n in range(len(TEXTS))]
    atomsets = [f"{relation}(id: K, {name}: {written_symbol(text)})" for text in TEXTS]
    assert evaluated(module_db, "odd", key, atomsets) == each
    given = naive.evaluation("odd", key, [f"{relation}(K, $v{n})" for n in range(len(TEXTS))])
    assert found(module_db, module_db.apply(given, variables={f"v{n}": t for n, t in enumerate(TEXTS)})[0]) == each
    rules = "".join(f"'% {{w}}'({written_symbol(text)})." for text in TEXTS)
    assert evaluated(module_db, "odd", key, [f"{relation}(K, W), '% {{w}}'(W)"], naive.background(rules)) == [
        set(range(len(TEXTS)))
    ]
    patterns = mined(module_db, "odd", key, [f"{relation}(+it_s___s___t_, #)"], '<SUPPORT count="1"/>', 1)
    assert sorted(found(module_db, patterns), key=min) == each


@pytest.fixture
def pg_of_module(module_db):
    return module_db._catalogue.session.main


def test_columns_of_many_types(module_db):
    module_db.sql("""
        CREATE SCHEMA kinds; CREATE TYPE kinds.mood AS ENUM ('sad', 'Glad');
        CREATE TABLE kinds.thing (id uuid PRIMARY KEY, mood kinds.mood, ok boolean, day date, seen timestamptz,
                                  small real, big float8, code char(4));
        INSERT INTO kinds.thing VALUES
            (md5('1')::uuid, 'sad', true, '2024-01-01', '2024-01-01 10:00+02', 0.1, 1e-7, 'a'),
            (md5('2')::uuid, 'Glad', false, '2024-06-01', '2024-01-01 09:00:00.5+00', 0.3, 1e22, 'b'),
            (md5('3')::uuid, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    """)
    module_db.attach("kinds.thing")
    tests = ["mood: sad", "ok: true", "day: 2024-01-01", "day: < '2024-01-01T10:00'", "small: 0.1", "big: 1e-7"]
    tests += ["seen: '2024-01-01T08:00:00Z'", "seen: < '2024-01-01T10:30:00+02:00'", "small: =< 0.1", "code: a"]
    atomsets = [f"thing(id: K, {test})" for test in tests]
    atomsets += ["thing(id: K, small: S), not S > 0.1", "thing(id: K, small: S), tenth(S)", "early(K, _, _, _)"]
    rules = "tenth(0.1). early(K, M, O, S) :- thing(K, M, O, D, S, _, B, _), D - S < 1, B * 2 < 1."
    answers = evaluated_as_text(module_db, naive.evaluation("thing", "thing", atomsets, naive.background(rules)))
    assert dict(zip(atomsets, answers, strict=True)) == dict.fromkeys(atomsets, (1, ["c4ca4238"], ["c4ca4238"]))
    modes = [f"thing(id: +thing, {column}: #)" for column in ("mood", "ok", "day", "seen", "small", "big", "code")]
    patterns = mined(module_db, "thing", "thing", modes, '<SUPPORT count="1"/>', 1)
    assert [len(keys) for keys in found(module_db, patterns)] == [1] * 14


def evaluated_as_text(db, statement):
    (item,) = db.apply(statement)
    starts = lambda rows: [str(row["id"])[:8] for row in rows]  # noqa: E731
    return [(row["count"], starts(db.sql(row["sql"])), starts(item.why(row["id"]))) for row in item.rows()]
