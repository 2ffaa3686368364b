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
