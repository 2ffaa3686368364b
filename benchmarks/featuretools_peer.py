"""The round trip of featuretools and scikit-learn on a generated schema. It runs in a Python that has both.

Arguments: the DSN, the schema to learn from, the schema to test on, the class as TABLE.COLUMN, and the depth, or 0
for its default depth and primitives. It prints the seconds and the accuracy.
"""

import io
import sys
import time
import warnings

import featuretools
import pandas as pd
import psycopg
from sklearn.tree import DecisionTreeClassifier

# Dates are read as numbers, so that they have a minimum and a maximum.
COLUMNS = {
    "customer": {
        "agent": "id, office",
        "category": "id, name",
        "product": "id, category_id, price",
        "customer": "id, region, age, agent_id, churned",
        "sale": "id, customer_id, day - date '2025-01-01' AS day, channel",
        "line": "id, sale_id, product_id, quantity",
    },
    "patient": dict.fromkeys(("drug", "patient", "visit", "script"), "*"),
}
TYPES = {"i": "Integer", "f": "Double", "O": "Categorical"}


def features_of(dsn: str, schema: str, target: str, depth: int) -> tuple[pd.DataFrame, pd.Series]:
    key, label = target.split(".")
    frames = {}
    with psycopg.connect(dsn) as connection:
        for table, columns in COLUMNS[key].items():
            with connection.cursor().copy(
                f"COPY (SELECT {columns} FROM {schema}.{table}) TO STDOUT CSV HEADER"
            ) as copy:
                frames[table] = pd.read_csv(io.BytesIO(b"".join(copy)))
    classes = frames[key].set_index("id")[label]
    del frames[key][label]
    shop = featuretools.EntitySet("shop")
    for table, frame in frames.items():
        types = {column: TYPES[frame[column].dtype.kind] for column in frame}
        shop.add_dataframe(frame, table, index="id", logical_types=types)
    for table, frame in frames.items():
        for column in (column for column in frame.columns if column.endswith("_id")):
            shop.add_relationship(column.removesuffix("_id"), "id", table, column)
    lean = {"agg_primitives": ["count", "sum", "mean", "min", "max"], "trans_primitives": [], "max_depth": depth}
    matrix, _ = featuretools.dfs(entityset=shop, target_dataframe_name=key, **lean if depth else {})
    return pd.get_dummies(matrix).astype("float32"), classes[matrix.index]


def main() -> None:
    warnings.simplefilter("ignore")
    dsn, training, testing, target, depth = sys.argv[1:]
    started = time.perf_counter()
    features, classes = features_of(dsn, training, target, int(depth))
    tree = DecisionTreeClassifier(max_depth=10, min_samples_leaf=50, random_state=0).fit(features, classes)
    seconds = time.perf_counter() - started
    unseen, truth = features_of(dsn, testing, target, int(depth))
    print(seconds, tree.score(unseen.reindex(columns=features.columns, fill_value=0), truth))


if __name__ == "__main__":
    main()
