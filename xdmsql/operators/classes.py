"""Classes that come from another result."""

from xdmsql.compile import contents
from xdmsql.errors import InputError, counted
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.steps import Relation


def classes_of_item(class_param: Clause, context: Context) -> Relation:
    """For <CLASS-PARAM item="…"/>: a table of `unit` and `label`, both text, with each unit once.

    Call it before `Context.select`. Of a unit's several clusters, the one with the highest membership counts.
    """
    item = context.whole_item(class_param)
    content = contents.contents(item.layout)[""]
    label = next((name for name in ("cluster", "class") if name in content.columns), None)
    if not label or "unit" not in content.columns:
        raise InputError(
            f"'{item.name}' has no columns unit and cluster, or unit and class. "
            "Name them so, as in: SELECT id AS unit, total > 40 AS class",
            class_param.place,
        )
    with context.reading(class_param, ()):
        labels = context.runner.run(contents.labels_by_unit(content, label), share=True)
    if repeated := context.runner.fetch(contents.repeated_units(labels))[0][0]:
        raise InputError(f"'{item.name}' gives {counted(repeated, 'unit')} several classes.", class_param.place)
    return labels
