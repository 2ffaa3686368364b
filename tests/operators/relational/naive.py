"""Atomsets by their definition: try every row for every atom.

An atom is (relation, term, …), where a term is "_", a variable in upper case, or a constant. A comparison is
(operator, term, term), and a negation ("not", literal, …).
"""

import csv
import operator
import re
from itertools import permutations, product
from xml.sax.saxutils import escape

COMPARE = {"=": operator.eq, "\\=": operator.ne, "<": operator.lt, ">=": operator.ge}


def is_variable(term):
    return isinstance(term, str) and term[0].isupper()


def answers(literals, tables, binding):
    if not literals:
        yield binding
        return
    (name, *terms), rest = literals[0], literals[1:]
    if name == "not":
        if next(answers(terms, tables, binding), None) is None:
            yield from answers(rest, tables, binding)
    elif name in COMPARE:
        if COMPARE[name](*(binding.get(term, term) for term in terms)):
            yield from answers(rest, tables, binding)
    else:
        for row in tables[name]:
            wider = dict(binding)
            if all(
                term == "_"
                or (value is not None and (wider.setdefault(term, value) if is_variable(term) else term) == value)
                for term, value in zip(terms, row, strict=True)
            ):
                yield from answers(rest, tables, wider)


def covered(literals, tables, keys, differ=()):
    """`differ` is a test of an answer, for object identity."""
    return {key for key in keys if any(not differ or differ(found) for found in answers(literals, tables, {"K": key}))}


def written(literals):
    def one(name, *terms):
        if name == "not":
            return f"not ({written(terms)})"
        return f"{terms[0]} {name} {terms[1]}" if name in COMPARE else f"{name}({', '.join(map(str, terms))})"

    return ", ".join(one(*literal) for literal in literals)


def parsed(text, key):
    """Atoms with all their arguments in order."""
    term = lambda word: "K" if word == key else int(word) if word.isdigit() else word  # noqa: E731
    return [(name, *map(term, re.split(r",\s*", terms))) for name, terms in re.findall(r"(\w+)\(([^)]*)\)", text)]


def variables_of(atoms):
    return sorted({term for atom in atoms for term in atom[1:] if is_variable(term)} - {"K"})


def subsumes(general, specific, identity=False):
    own, terms = variables_of(general), {term for atom in specific for term in atom[1:]}
    images = permutations(variables_of(specific), len(own)) if identity else product(terms, repeat=len(own))
    mappings = (dict(zip(own, image, strict=True)) for image in images)
    return any(
        all((name, *(mapping.get(t, t) for t in terms)) in specific for name, *terms in general) for mapping in mappings
    )


def equivalent(one, other, identity=False):
    same_relations = {atom[0] for atom in one} == {atom[0] for atom in other}
    return same_relations and subsumes(one, other, identity) and subsumes(other, one, identity)


def assert_same_patterns(found, expected, identity=False):
    """Both are lists of atoms with a count. Each expected class must be found exactly once."""
    for atoms, count in expected:
        matches = [other for other, own in found if own == count and equivalent(atoms, other, identity)]
        assert len(matches) == 1, (written(atoms), count, matches)
    for atoms, count in found:
        assert any(own == count and equivalent(atoms, other, identity) for other, own in expected), written(atoms)


def evaluation(source, key, atomsets, *more, variable="K"):
    """`key` is a relation, or RELATION.COLUMN."""
    relation, _, column = key.partition(".")
    named = f'relation="{relation}" column="{column}"' if column else f'relation="{relation}"'
    return (
        f'<EVALUATE-ATOMSETS><SOURCE item="{source}"/><KEY {named} variable="{variable}"/>{"".join(more)}'
        + "".join(f"<ATOMSET>{escape(text)}</ATOMSET>" for text in atomsets)
        + '<OUTPUT Name="counts"/></EVALUATE-ATOMSETS>'
    )


def background(text):
    return f"<BACKGROUND>{escape(text)}</BACKGROUND>"


def attach_folder(db, folder):
    """One of the public schemas, with its keys."""
    script = (folder / "schema.sql").read_text()
    db.sql(f"CREATE SCHEMA {folder.name}; SET LOCAL search_path = {folder.name}; {script}")
    with db._catalogue.session.main.cursor() as cursor:
        for table in re.findall(r"CREATE TABLE (\w+)", script):
            with cursor.copy(f"COPY {folder.name}.{table} FROM STDIN CSV HEADER") as copy:
                copy.write((folder / f"{table}.csv").read_bytes())
    return db.attach(schema=folder.name)


def listed_in(path):
    with path.open() as file:
        return list(csv.DictReader(file))
