"""What the soak's clients do, and what must hold whenever they are at rest."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import psycopg
from lxml import etree

import xdmsql
from xdmsql.operators.protocol import operator_named, operator_names
from xdmsql.postgres.server import PrivateServer

DATABASES = ("east", "west")
SOURCE = "purchases"
VARIANTS = 3
COPIED = "SELECT * FROM reference_main.original"  # one more variant, which comes from a server

_LEFT_OVER = """
    WITH newest AS (SELECT * FROM xdm.items WHERE newest)
    SELECT 'work table ' || tablename FROM pg_tables
    WHERE schemaname = 'xdm__work' AND tablename ~ '^run_'
      AND format('"xdm__work"."%%s"', tablename) <> ALL (%s::text[])
    UNION ALL
    SELECT 'stored table ' || name
    FROM (SELECT tablename::text FROM pg_tables WHERE schemaname = 'xdm' AND tablename ~ '^run_') present (name)
    FULL JOIN (SELECT jsonb_path_query(layout, 'strict $.** ? (exists (@.rows)).table', silent => true) #>> '{}'
               FROM xdm.item_versions) listed (name) USING (name)
    WHERE present.name IS NULL OR listed.name IS NULL
    UNION ALL
    SELECT 'view ' || name
    FROM (SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname ~ '^xdm_') present (name)
    FULL JOIN (SELECT 'xdm_' || database || '.' || value
               FROM newest JOIN xdm.item_versions USING (database, name, version), jsonb_each_text(views)) listed (name)
    USING (name)
    WHERE present.name IS NULL OR listed.name IS NULL
    UNION ALL
    SELECT 'derivation ' || id FROM xdm.derivation_records record
    WHERE NOT EXISTS (SELECT FROM xdm.item_versions WHERE derivation_id = record.id)
    UNION ALL
    SELECT 'lock ' || objid FROM pg_locks WHERE locktype = 'advisory'
"""


@dataclass(frozen=True)
class Action:
    verb: str
    database: str
    variant: int = 0
    names: tuple[str, ...] = ()


@dataclass
class Report:
    """What a client was told. Versions are written database/name@version."""

    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    refusal: str = ""


def content(item: xdmsql.Item) -> str:
    """Without the SQL of patterns, which names views."""
    return repr([[{**row, "sql": None} for row in item.rows(table=table)] for table in (None, *item.tables)])


def _copy(db: xdmsql.Database) -> xdmsql.Item:
    return db.load(query=COPIED, from_=PrivateServer().dsn, name=SOURCE, force=True)


class Workload:
    """Variants of the bundled purchases, and what each operator's example makes of them when nothing goes wrong."""

    def __init__(self, folder: Path, dice: Random, operators: int | None) -> None:
        header, *lines = (Path(xdmsql.__file__).with_name("cli") / "purchases.csv").read_text().splitlines(True)
        self._files = [folder / f"{variant}.csv" for variant in range(VARIANTS)]
        for variant, path in enumerate(self._files):
            path.write_text(header + "".join(lines[variant:]))
        examples = {name: operator_named(name).example for name in operator_names()}
        single = [name for name, text in examples.items() if not re.search("XDM-TRANSITION|<SPLIT", text)]
        self._statements = {
            name: re.sub(r'(<OUTPUT[^>]* Name=")[^"]*', rf"\g<1>{name}", examples[name])
            for name in dice.sample(single, operators or len(single))
        }
        self._expected: list[dict[str, str]] = []
        self.store_original()
        with xdmsql.connect(catalog="reference") as db:
            for path in [*self._files, None]:
                source = db.load(path, name=SOURCE) if path else _copy(db)
                items = [source, *db.apply(self._transition(tuple(self._statements)))]
                self._expected.append({item.name: content(item) for item in items})

    def store_original(self) -> None:
        """Give the private server the table that clients copy."""
        with xdmsql.connect(catalog="reference") as db:
            db.load(self._files[0], name="original")

    def action(self, dice: Random, verb: str, database: str) -> Action:
        names = dice.sample(list(self._statements), 2)
        if verb in ("drop", "export"):
            names = [dice.choice([SOURCE, f"{SOURCE}@1", *names])]
        return Action(verb, database, dice.randrange(VARIANTS), tuple(names))

    def perform(self, action: Action, report: Report, *, verify: bool = False) -> None:
        try:
            with xdmsql.connect(database=action.database) as db:
                items = self._perform(db, action, report)
                report.added += [f"{item.database}/{item.name}@{item.version}" for item in items if item.is_new]
                for item in items if verify else ():
                    assert content(item) in [one[item.name] for one in self._expected], f"{item} is wrong"
        except xdmsql.XdmError as error:
            report.refusal = str(error)

    def _perform(self, db: xdmsql.Database, action: Action, report: Report) -> list[xdmsql.Item]:
        match action.verb:
            case "load" | "migrate":
                return [db.load(self._files[action.variant], name=SOURCE, force=True)]
            case "apply":
                return db.apply(self._transition(action.names), force=True)
            case "copy":
                return [_copy(db)]
            case "refresh":
                items = db.refresh(keep_versions=action.variant or None)
                report.removed += [f"{action.database}/{key}" for item in items for key in item.dropped]
                return items
            case "drop":
                report.removed += [f"{action.database}/{key}" for key in db.drop(action.names[0], cascade=True)]
            case "export":
                assert len(etree.XML(db.export(action.names[0]).encode()))
        return []

    def is_refreshed(self, database: str) -> bool:
        with xdmsql.connect(database=database) as db:
            return all(one.status != "out of date" for one in db.status())

    def _transition(self, names: tuple[str, ...]) -> str:
        statements = "".join(f"<XDM-STATEMENT>{self._statements[name]}</XDM-STATEMENT>" for name in names)
        return f"<XDM-TRANSITION>{statements}</XDM-TRANSITION>"

    def audit(self, dsn: str, checked: set[object]) -> Counter[str]:
        """The versions that exist. Each that is not yet in `checked` must be right, and nothing may be left over."""
        with xdmsql.connect(dsn, "sweeping") as db:
            db.load(self._files[0])
        with psycopg.connect(dsn, autocommit=True) as pg:
            (keeps,) = pg.execute("SELECT to_regclass('xdm__work.kept_steps')").fetchone()
            kept = pg.execute("SELECT unnest(tables) FROM xdm__work.kept_steps").fetchall() if keeps else []
            left = pg.execute(_LEFT_OVER, [[table for (table,) in kept]]).fetchall()
            assert not left, f"left over or missing: {left}"
            versions = pg.execute("SELECT database, name, version, created_at, view FROM xdm.items").fetchall()
            for database in DATABASES:
                with xdmsql.connect(dsn, database) as db:
                    for row in (row for row in versions if row[0] == database and row not in checked):
                        item = db[f"{row[1]}@{row[2]}"]
                        (source,) = [db[str(key)] for key in item.derivation.inputs] if item.derivation else [item]
                        given = content(source)
                        (expected,) = (one for one in self._expected if one[SOURCE] == given)
                        assert content(item) == expected[item.name], f"{item} is wrong"
                        assert not item.derivation or item.steps, f"{item} has lost its steps"
                        assert not row[4] or pg.execute(f"TABLE {row[4]}").rowcount == len(item), f"{row[4]} is wrong"
                        checked.add(row)
        return Counter(
            f"{database}/{name}@{version}" for database, name, version, *_ in versions if database in DATABASES
        )
