"""Association mining, trees and atomsets count on the workers, and give what one server gives."""

import random
import re
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import ClientCursor

import xdmsql
from xdmsql.compile.association import groups
from xdmsql.mining import basket_encoding
from xdmsql.operators.flat import binning
from xdmsql.steps import Step

KEYS = {
    "integer": lambda n: n,
    "bigint": lambda n: n * 1000,
    "text": lambda n: f"k{n}",
    "uuid": lambda n: uuid.UUID(int=n),
}


def baskets():
    draw = random.Random(1)
    return [(n, f"p{int(draw.paretovariate(0.6)) % 30}") for n in range(1, 201) for _ in range(draw.randint(1, 7))]


def names(item):
    return [step.name for step in item.steps]


@pytest.fixture
def as_if_many_units(monkeypatch):
    """A small table is gathered to be dealt into folds exactly. A large one gets its folds on the workers."""
    for module in ("mining.trees.validation", "operators.flat.binning"):
        monkeypatch.setattr(f"xdmsql.{module}.MANY_UNITS", 100)


def gathered(item):
    return [name.removeprefix("gather_") for name in names(item) if name.startswith("gather_")]


def assert_counted_on_workers(twins, job, step_name):
    """Citus's plan for the step, taken just before it runs, has a task for each shard, on more than one node."""
    plans = []

    def explain(name, text):
        if name == step_name and "on_shard" in text:
            plans.append("\n".join(line for (line,) in twins.coordinator.execute(f"EXPLAIN {text}".encode())))

    twins.coordinator.execute("SET citus.explain_all_tasks = on")
    with twins.connected(on_step=explain) as db:
        item = twins.same(lambda one: job(db if one is twins.cluster else one))
    assert plans
    for plan in plans:
        assert plan.count("Function Scan on on_shard") == 4
        assert len(set(re.findall("Node: (.*)", plan))) > 1
    assert not twins.work_tables()
    return twins.cluster[item.name]


@pytest.fixture(scope="module")
def lines(twins):
    for kind, key in KEYS.items():
        twins.create(f"by_{kind}", f"basket {kind}, product text", [(key(n), item) for n, item in baskets()], "basket")
    untidy = [(" " * (line % 3) + f"k{n}", item + " " * (line % 2)) for line, (n, item) in enumerate(baskets())]
    twins.create("untidy", "basket text, product text", [*untidy, (" ", "p1"), ("k999", None)], "basket")
    twins.create("by_product", "basket integer, product text", [*baskets(), (None, "p1")], "product")
    for name in (*(f"by_{kind}" for kind in KEYS), "untidy", "by_product"):
        twins.attach(name)


@pytest.fixture(params=["sparse", "dense"])
def plan(request, monkeypatch):
    monkeypatch.setattr(basket_encoding, "prefers_bitmaps", lambda *_: request.param == "dense")
    return request.param


@pytest.mark.parametrize("source", [*(f"by_{kind}" for kind in KEYS), "untidy", "by_product"])
def test_rules(twins, lines, plan, source):
    def job(db):
        return db.mine_rules(source, group="basket", item="product", support=0.02, confidence=0.3)

    rules = assert_counted_on_workers(twins, job, "search")
    assert gathered(rules) == ["search"]
    assert ("item_bitmaps" in names(rules)) == (plan == "dense")
    moved = {"place_group_count", "place_numbered_keys", "place_baskets"} & set(names(rules))
    assert bool(moved) == (source in ("untidy", "by_product"))


@pytest.mark.parametrize("options", [{"closed": True}, {"maximal": True}, {"max_size": 2}], ids=str)
def test_itemsets(twins, lines, plan, options):
    def job(db):
        return db.mine_itemsets("by_text", group="basket", item="product", count=3, **options)

    assert gathered(assert_counted_on_workers(twins, job, "search")) == ["search"]


def test_a_table_in_the_schema_public(twins):
    name = f"public.{twins.catalog}"
    try:
        twins.create(name, "basket integer, product text", baskets(), "basket")
        twins.attach(name, name="open")
        assert_counted_on_workers(
            twins, lambda db: db.mine_rules("open", group="basket", item="product", count=5), "search"
        )
    finally:
        twins.coordinator.execute(f"DROP TABLE IF EXISTS {name} CASCADE")


def test_an_isolated_tenant(twins):
    twins.create("tenants", "basket integer, product text", [*baskets(), (10**6, "p1")], "basket", ", shard_count => 2")
    twins.coordinator.execute("SELECT isolate_tenant_to_new_shard('tenants', 1e6::int, 'CASCADE', 'block_writes')")
    twins.attach("tenants")
    assert_counted_on_workers(
        twins, lambda db: db.mine_rules("tenants", group="basket", item="product", count=5), "search"
    )


def test_an_empty_result_names_the_commonest_item_without_gathering(twins, lines):
    found, expected = (
        db.mine_itemsets("by_product", group="basket", item="product", count=999)
        for db in (twins.cluster, twins.single)
    )
    assert found.notes == expected.notes
    assert "source" not in gathered(found)


@pytest.mark.parametrize("where", ["@basket > 50", "@basket > count(../ROW) div 10", "position() mod 3 > 0"])
def test_a_filter_sees_all_rows(twins, lines, where):
    twins.same(lambda db: db.mine_itemsets("by_integer", group="basket", item="product", count=5, where=where))


def test_a_limit_that_a_worker_meets_is_worded(twins, lines, plan):
    with pytest.raises(xdmsql.LimitError, match="would pass its limit of 70 itemsets"):
        twins.cluster.mine_itemsets("by_integer", group="basket", item="product", count=1, limit=70)
    assert not twins.work_tables()


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
@pytest.mark.parametrize("step", ["anchor", "source", "postings", "search", "gather_search"])
def test_a_failure_leaves_no_shards(twins, lines, step, failure):
    def fail(name, text):
        if name == step:
            raise failure

    with twins.connected(on_step=fail) as db, pytest.raises(failure):
        db.mine_rules("by_integer", group="basket", item="product", count=5)
    assert not twins.work_tables()


def test_ctrl_c_ends_the_step_on_the_workers(twins, lines, monkeypatch):
    def sleepers():
        asleep = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE %s"
        query = ClientCursor(twins.coordinator).mogrify(asleep, [f"%{twins.catalog}%"])
        return twins.coordinator.execute("SELECT sum(result::int) FROM run_command_on_workers(%s)", [query]).fetchone()[
            0
        ]

    def interrupt():
        deadline = time.monotonic() + 30
        while not sleepers() and time.monotonic() < deadline:
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    slow = "SELECT 1 AS size, ARRAY[1] AS items FROM pg_sleep(60), ({positions}) line"
    monkeypatch.setattr(basket_encoding, "prefers_bitmaps", lambda *_: False)
    monkeypatch.setattr(groups, "baskets", lambda positions: Step("baskets", slow, positions=positions))
    with ThreadPoolExecutor() as pool, twins.connected() as db, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt)
        db.mine_rules("by_integer", group="basket", item="product", count=5)
    assert not sleepers()
    assert not twins.work_tables()


def test_the_shards_of_a_killed_client_are_swept(twins, lines):
    def vanish(name, text):
        if name == "search":
            ours = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = %s"
            twins.coordinator.execute(ours, [twins.catalog])

    dsn = f"{twins.dsn} application_name={twins.catalog}"
    with xdmsql.connect(dsn, catalog=twins.catalog, on_step=vanish) as db, pytest.raises(xdmsql.NoDatabaseError):
        db.mine_rules("by_integer", group="basket", item="product", count=5)
    assert twins.work_tables()
    twins.cluster.mine_rules("by_integer", group="basket", item="product", count=5)
    assert not twins.work_tables()


def test_each_count_is_of_the_same_rows(twins, lines):
    """The source is read once, so rows that arrive during a run are in no count of it."""
    twins.create("growing", "basket integer, product text", baskets(), "basket")
    twins.attach("growing")

    def write(name, text):
        if name not in ("anchor", "distribute", "source"):
            twins.coordinator.execute("INSERT INTO growing SELECT n, 'p1' FROM generate_series(150, 250) n")

    with twins.connected(on_step=write) as writing:
        twins.same(
            lambda db: (writing if db is twins.cluster else db).mine_rules(
                "growing", group="basket", item="product", count=5
            )
        )


@pytest.fixture(scope="module")
def people(twins):
    draw, rows = random.Random(2), []
    for n in range(1, 601):
        age, pay, job = draw.randint(18, 70), round(draw.uniform(1, 9), 2), draw.choice(["a", "b ", "b", "c", None])
        risk = "high" if (age < 30 and pay < 6) or job == "c" or draw.random() < 0.1 else "low"
        rows.append((n, age, pay, job, f"2026-01-{n % 28 + 1}", risk if n % 50 else None, age // 10 * 100 + n % 7))
    columns = "age integer, pay numeric, job text, since date, risk text, spent integer"
    twins.create("people", f"id integer PRIMARY KEY, {columns}", rows, "id")
    twins.create("keyless", f"nr integer, {columns}", rows, "nr")
    twins.attach("people")
    twins.attach("keyless")


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("people", {"class_": "risk"}),
        ("keyless", {"class_": "risk"}),
        ("people", {"class_": "spent", "regression": True, "max_depth": 3}),
        ("people", {"class_": "risk", "param": ["age", "substring(@job, 1, 1)", "substring(@since, 9, 2)"]}),
    ],
)
def test_a_tree_and_its_scores(twins, people, source, options, as_if_many_units):
    tree = assert_counted_on_workers(twins, lambda db: db.mine_tree(source, name="tree", **options), "histograms")
    assert not gathered(tree)
    assert tree.derivation.notes == twins.single["tree"].derivation.notes
    if source == "people":
        assert not gathered(assert_counted_on_workers(twins, lambda db: db.classify("tree", source), "classified"))
    else:
        twins.same(lambda db: db.classify("tree", source))


@pytest.mark.parametrize("key", ["", "PRIMARY KEY (nr)", "PRIMARY KEY (nr, x)"])
def test_identifiers_and_samples_are_those_of_one_server(twins, monkeypatch, key):
    monkeypatch.setattr(binning, "_SAMPLE", 200)
    draw, name = random.Random(4), f"many_{len(key)}"
    rows = [(n, draw.random(), f"t{n if n < 1000 else n % 5}") for n in range(3000)] * (1 if key else 2)
    rows = [(n, x, tag, "ab"[x > 0.37]) for n, x, tag in rows]
    twins.create(name, ", ".join(filter(None, ["nr integer, x float8, tag text, class text", key])), rows, "nr")
    twins.attach(name)
    tree = twins.same(lambda db: db.mine_tree(name, name="drawn", class_="class", max_depth=2, prune=False))
    assert tree.derivation.notes == twins.single["drawn"].derivation.notes
    assert not gathered(tree)


def test_the_first_value_that_does_not_fit_is_named(twins, people):
    for db in (twins.cluster, twins.single):
        db.mine_tree("people", name="by age", class_="risk", param=["age"])
    twins.create("misfits", "id integer PRIMARY KEY, age text", [(n, "x" * (n > 6) + str(n)) for n in range(40)], "id")
    twins.attach("misfits")
    with pytest.raises(xdmsql.InputError, match="age is 'x7' in the unit 7"):
        twins.cluster.classify("by age", "misfits")


@pytest.fixture(scope="module")
def shop(twins):
    draw = random.Random(3)
    customers = [(n, draw.choice("abc"), draw.randint(18, 70), draw.randint(1, 150)) for n in range(1, 151)]
    orders = [(n, k, draw.randint(1, 6), draw.randint(1, 40)) for n in range(1, 151) for k in range(draw.randint(0, 4))]
    twins.create("product", "id integer PRIMARY KEY, kind text", [(n, "xyz"[n % 3]) for n in range(1, 7)], None)
    twins.create("customer", "id integer PRIMARY KEY, town text, age integer, friend integer", customers, "id")
    columns = "customer integer, nr integer, product integer, amount integer, PRIMARY KEY (customer, nr)"
    twins.create("orders", columns, orders, "customer")
    for table in ("customer", "product"):
        twins.execute(f"ALTER TABLE orders ADD FOREIGN KEY ({table}) REFERENCES {table}")
    calls = [(f"c{n}", draw.randint(1, 150), draw.choice("pq")) for n in range(200)]
    twins.create("calls", "id text, customer integer, topic text", calls, "id", ", shard_count => 3")
    twins.attach("customer", "orders", "product", "calls", name="shop")


def test_atomsets_on_co_located_tables(twins, shop):
    twins.attach("customer", "orders", "product", name="alike")

    def job(db):
        return db.mine_atomsets("alike", key="customer", support=0.1, confidence=0.5, max_conditions=2)

    found = assert_counted_on_workers(twins, job, "part_bitmaps")
    assert not gathered(found)
    assert "place_part_bitmaps" not in names(found)


@pytest.mark.parametrize(
    "modes",
    [
        ["calls(customer: +customer, topic: #)", "orders(customer: +customer, amount: >= #)"],
        ["customer(id: +customer, friend: -customer)", "customer(id: +customer, town: #)"],
        ["orders(customer: +customer, product: -product)", "orders(customer: -other, product: +product, nr: #)"],
        ["idle(+customer)", "customer(id: +customer, town: #)"],
    ],
)
def test_atomsets_that_leave_the_shard_of_their_individual(twins, shop, modes):
    idle = "idle(C) :- customer(id: C), \\+ orders(customer: C)."
    twins.same(
        lambda db: db.mine_atomsets("shop", key="customer", count=8, mode=modes, background=idle, max_literals=3)
    )


@pytest.mark.parametrize("key", ["product", "orders", "calls"])
def test_atomsets_of_other_individuals(twins, shop, key):
    modes = {"calls": ["calls(id: +calls, customer: -c)", "customer(id: +c, town: #)"]}.get(key, ())
    twins.same(lambda db: db.mine_atomsets("shop", key=key, support=0.2, mode=modes, max_literals=2))


def test_clauses(twins, shop):
    def job(db):
        return db.mine_clauses("shop", name="clauses", key="customer", support=0.1, confidence=0.6, max_literals=2)

    assert not gathered(assert_counted_on_workers(twins, job, "part_bitmaps"))
    assert twins.cluster["clauses"].why(1) == twins.single["clauses"].why(1)


def test_given_atomsets(twins, shop):
    atomsets = [
        "orders(customer: C, amount: A), orders(customer: C, amount: B), A < B",
        "customer(id: C, friend: F), \\+ orders(customer: F)",
        "\\+ calls(customer: C, topic: p)",
        "customer(id: C, friend: F), customer(id: F, friend: G), orders(customer: G, product: P), "
        "orders(customer: C, product: P)",
        "customer(id: C, town: a), orders(amount: 40)",
    ]
    statement = f"""
        <EVALUATE-ATOMSETS>
          <SOURCE item="shop"/><KEY relation="customer" variable="C"/>
          {"".join(f"<ATOMSET><![CDATA[{text}]]></ATOMSET>" for text in atomsets)}
          <OUTPUT Name="given"/>
        </EVALUATE-ATOMSETS>
        """
    assert_counted_on_workers(twins, lambda db: db.apply(statement)[0], "part_bitmaps")
    assert twins.cluster["given"].why(2) == twins.single["given"].why(2)


@pytest.mark.parametrize("kind", ["text", "numeric"])
def test_a_column_of_another_type_than_the_key(twins, shop, kind):
    twins.create(f"notes_{kind}", f"customer {kind}, tone text", [(n, "pq"[n % 2]) for n in range(1, 90)], "customer")
    twins.attach("customer", f"notes_{kind}", name="noted")
    statement = f"""
        <EVALUATE-ATOMSETS>
          <SOURCE item="noted"/><KEY relation="customer" variable="C"/>
          <ATOMSET>notes_{kind}(customer: C, tone: p)</ATOMSET><OUTPUT Name="given"/>
        </EVALUATE-ATOMSETS>
        """
    assert twins.same(lambda db: db.apply(statement)[0]).rows()[0]["count"] == 44


def test_patterns_that_differ_in_one_individual_are_both_listed(twins):
    rows = [(n, *("a" if n % 2 or n == 2 * k else "b" for k in range(1, 9))) for n in range(1, 41)]
    twins.create("alike", "id integer PRIMARY KEY, " + ", ".join(f"c{k} text" for k in range(1, 9)), rows, "id")
    twins.attach("alike")
    assert len(twins.same(lambda db: db.mine_atomsets("alike", key="alike", count=21, max_conditions=1))) >= 8
