"""Each cluster in words and as a card: its size, what sets it apart, its typical unit, and then the outliers."""

from collections import defaultdict

from xdmsql.compile import summaries
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import Child, cards, figure, note, selection, shortened, tag
from xdmsql.results.drawing.scales import category
from xdmsql.results.headlines import items_in_words
from xdmsql.results.presentation import Record, Subject
from xdmsql.results.wording import per_cent

MOST_CARDS = 24
MOST_OUTLIERS = 30

_MOST_TRAITS = 4
_PATHS_OF_A_CLUSTER = 10


def cluster_colour(cluster: int | None) -> str:
    return category(cluster - 1 if cluster else None)


def headline(subject: Subject) -> str | None:
    if not (clusters := subject.once(_clusters)):
        return None
    noun, scores = subject.noun, subject.once(_scores)
    largest, units = max(clusters, key=lambda row: row["size"]), scores.get("units") or subject.count()
    said = f"The {noun.counted(units)} fall into {counted(subject.count('summary'), 'cluster')}"
    said += f", with {counted(int(apart), 'outlier')}." if (apart := scores.get("outliers")) else "."
    said += f" The largest has {per_cent(largest['size'] / units)} of them"
    marks = largest.get("description") or (largest["paths"] and f"it is marked by {items_in_words(largest['paths'])}")
    return f"{said}: {marks.rstrip('.')}." if marks else f"{said}."


def profiles(subject: Subject) -> XmlElement | None:
    if not (clusters := subject.once(_clusters)):
        return None
    traits: dict[int, list[Record]] = defaultdict(list)
    names = ["cluster", "path", "inside"]
    for row in subject.complete(names, MOST_CARDS * _PATHS_OF_A_CLUSTER, also=["outside"], table="paths"):
        traits[row["cluster"]].append(row)
    boxes = [(_card(subject, row, traits[row["cluster"]]), cluster_colour(row["cluster"])) for row in clusters]
    remark = f"A bar is the share of the cluster's {subject.noun.many} with a trait, and the mark that of all others."
    if (total := subject.count("summary")) > len(clusters):
        remark += f" The first {len(clusters)} of {total:,} clusters."
    if not subject.with_data:
        remark += f" A report made with --with-data names each cluster's typical {subject.noun.one}, and the outliers."
    return figure("What sets each cluster apart", cards(boxes), remark, wide=True)


def outliers(subject: Subject) -> XmlElement | None:
    if not (subject.with_data and subject.has("unit", "cluster", "similarity", "outlier")):
        return None
    if not (rows := subject.fetch(summaries.outliers(subject.tables[""], MOST_OUTLIERS + 1))):
        return None
    named = (
        tag("li", unit, tag("small", f" in cluster {cluster}" if cluster else " in no cluster"))
        for unit, cluster in rows[:MOST_OUTLIERS]
    )
    remark = "Each is in no cluster, alone in one, or far from the typical member."
    remark += f" These are the {MOST_OUTLIERS} that fit least." if len(rows) > MOST_OUTLIERS else ""
    return figure("Outliers", tag("ul", named, class_="names"), remark, wide=True)


def _card(subject: Subject, row: Record, traits: list[Record]) -> Child:
    cluster, units = row["cluster"], subject.once(_scores).get("units") or subject.count()
    size = f"{subject.noun.counted(row['size'])}, {per_cent(row['size'] / units)} of all"
    size += f"; {counted(row['outliers'], 'outlier')}" if row["outliers"] else ""
    size += f"; the commonest class is {row['class']}" if row["class"] is not None else ""
    bars = [
        plots.Bar(
            shortened(trait["path"], 160),
            trait["inside"],
            cluster_colour(cluster),
            reference=trait["outside"],
            shown=per_cent(trait["inside"]),
        )
        for trait in traits[:_MOST_TRAITS]
    ]
    is_named = subject.with_data and row["representative"] is not None
    return [
        tag("h3", tag("span", f"Cluster {cluster}", data_select=selection({"cluster": (cluster, cluster)}))),
        note(size),
        tag("p", row["description"]) if row.get("description") else None,
        tag("p", "Typical: ", tag("b", str(row["representative"]))) if is_named else None,
        plots.bars(bars, whole=1, stacked=True),
    ]


def _clusters(subject: Subject) -> list[Record]:
    described = subject.complete(["cluster", "description"], MOST_CARDS, table="segments")
    words = {row["cluster"]: row["description"] for row in described}
    others = ["outliers", "representative", "class", "paths"]
    rows = subject.complete(["cluster", "size"], MOST_CARDS, also=others, table="summary")
    return [row | {"description": words.get(row["cluster"])} for row in rows]


def _scores(subject: Subject) -> dict[str, float]:
    return {row["metric"]: row["value"] for row in subject.complete(["metric", "value"], MOST_CARDS, table="scores")}
