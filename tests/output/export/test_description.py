# The values of one path, and their type.
TYPES = [
    (["1", " -20 ", ""], "Integer"),
    (["1", "2.5", ".5e-3"], "Real"),
    (["1", "1234567890123456"], "String"),
    (["1", "007"], "String"),
    (["TRUE", "false"], "Boolean"),
    (["true", "1"], "String"),
    (["2024-02-29", "2024-03-01T10:00Z"], "Date"),
    (["2023-02-29"], "String"),
    ([" "], None),
]


def test_a_path_has_the_type_that_all_its_values_fit(module_db, write):
    elements = (f"<e{n} a='{text}'>{text}</e{n}>" for n, (texts, _) in enumerate(TYPES) for text in texts)
    item = module_db.load(write("typed.xml", f"<r>{''.join(elements)}</r>"))
    types = {line["path"]: line["type"] for line in item.describe()}
    assert [(types[f"e{n}"], types[f"e{n}/@a"]) for n in range(len(TYPES))] == [(kind, kind) for _, kind in TYPES]


def test_counts_and_commonest_values_of_columns_and_arrays(module_db):
    rows = "(' b', '{x,NULL,y}'::text[], 1), ('b', '{{y},{z}}', NULL), ('a', NULL, 1), (NULL, '{}', 2)"
    item = module_db.attach(query=f"SELECT * FROM (VALUES {rows}) v (word, tags, n)", name="counted")
    assert [tuple(line.values()) for line in item.describe()] == [
        ("ROW/@word", "text", 3, 2, ["b", "a"]),
        ("ROW/tags", "text[]", 4, 3, ["y", "x", "z"]),
        ("ROW/@n", "integer", 3, 2, ["1", "2"]),
    ]


def test_a_table_is_described_column_by_column_as_a_query_is_in_one_scan(module_db):
    module_db.sql("""
        CREATE TABLE public.varied AS
        SELECT n, n % 11 - 2 AS small, (ARRAY[1.0, 1.00, 2, NULL])[n % 4 + 1] AS price, n % 3 = 0 AS flag,
               (ARRAY['0', '-0', 'NaN']::float8[])[n % 3 + 1] AS ratio, NULL::date AS never,
               (ARRAY[' b', 'b ', 'a', 'B', '', ' ', NULL, repeat('long', 20)])[n % 8 + 1] AS word,
               timestamptz '2024-01-01 10:00Z' + n % 5 * interval '1 day' AS moment
        FROM generate_series(1, 88) n
    """)
    described = module_db.attach("public.varied", name="varied").describe()
    assert described == module_db.attach(query="TABLE public.varied", name="queried").describe()
    assert [line["distinct"] for line in described] == [88, 11, 2, 2, 2, 0, 4, 5]
    assert described[0]["samples"] == ["1", "10", "11"]
