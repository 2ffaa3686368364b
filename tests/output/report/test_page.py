import hashlib
import json
import shutil
from collections import Counter
from pathlib import Path

import pandas
import pytest
from lxml import html
from psycopg.conninfo import make_conninfo

import xdmsql
from xdmsql import registry
from xdmsql.operators.protocol import operator_named, operator_names
from xdmsql.output.report import row_tables

pytestmark = pytest.mark.sql_heavy

EXAMPLES = Path(__file__).parents[3] / "examples"
PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"


def figure(section, title):
    (found,) = section.xpath(".//figure[starts-with(figcaption, $title)]", title=title)
    return found


def texts(element, path):
    return [one.text_content() for one in element.xpath(path)]


def bars(element):
    return dict(zip(texts(element, ".//dt"), texts(element, ".//dd"), strict=True))


def rows(section):
    table = section.find_class("rows")[0]
    return [dict(zip(texts(table, ".//th"), texts(row, "td"), strict=True)) for row in table.xpath("tbody/tr")]


def embedded_rows(section):
    """All the rows that the script can draw."""
    listing = section.find_class("listing")[0]
    columns = [
        [" · ".join(one["members"][at] for at in cell) for cell in one["cells"]] if "members" in one else one["cells"]
        for one in json.loads(listing.findtext("script"))["columns"]
    ]
    return [dict(zip(texts(listing, ".//th"), row, strict=True)) for row in zip(*columns, strict=True)]


def headline(section):
    return section.findtext("p[@class='headline']")


@pytest.fixture(scope="module")
def shop(module_db):
    for path in (PURCHASES, EXAMPLES / "loans.csv", EXAMPLES / "pages"):
        module_db.load(path)
    return module_db


@pytest.mark.parametrize("operator", operator_names())
def test_every_operators_result_has_a_picture_its_statement_and_its_sql(shop, shown, operator):
    item = shop.apply(operator_named(operator).example)[-1]
    section = shown(shop, item.name)
    assert "cannot be shown" not in section.text_content()
    assert section.xpath(".//figure") or item.kind in ("TABLE", "XML")
    assert headline(section) or item.kind in ("TABLE", "XML", "DATA-WITH-RULES")
    assert "{unit" not in section.text_content().lower()
    assert rows(section) and operator in texts(section, ".//pre")[0]
    assert any(step.sql in texts(section, ".//pre") for step in item.steps)
    in_notebook, section = html.fromstring(item._repr_html_()), shown(shop, item.name, with_data=False)
    assert texts(in_notebook, ".//figure") == texts(section, ".//figure") and not in_notebook.xpath(".//script")


def test_dots_lie_at_their_rules_measures(shop, shown):
    rules = shop.mine_rules("purchases", group="receipt", item="product", count=2, confidence=0.3, name="few")
    plot = figure(shown(shop, "few"), "Support")
    by_id = {rule["id"]: rule for rule in rules}

    def value(dot, axis, anchor):
        ticks = [one for one in plot.xpath(f".//text[@text-anchor='{anchor}']") if one.text[0].isdigit()]
        (start, low), (end, high) = ((float(one.get(axis)[:-1]), float(one.text)) for one in (ticks[0], ticks[-1]))
        return low + (float(dot.get(f"c{axis}")[:-1]) - start) / (end - start) * (high - low)

    drawn = [by_id[int(dot.text_content().partition(":")[0])] for dot in plot.iter("circle")]
    for dot, rule in zip(plot.iter("circle"), drawn, strict=True):
        place = rule["support"], rule["confidence"]
        assert (value(dot, "x", "middle"), value(dot, "y", "end")) == pytest.approx(place, abs=1e-3)
        assert rule["lift"] == max(
            one["lift"] for one in by_id.values() if (one["support"], one["confidence"]) == place
        )
    assert len(drawn) == len({(rule["support"], rule["confidence"]) for rule in by_id.values()})


def test_of_too_many_rules_the_page_says_what_it_left_out(shop, shown, monkeypatch):
    monkeypatch.setattr(row_tables, "MOST_ROWS", 600)
    lines = [(b, f"p{p}", "big") for b in range(200) for p in range(9) if (b * 7 + p * p * b // 3) % 11]
    lines += [(b, p, "small") for b in range(900, 904) for p in ("x", "y", f"z{b}")]
    shop.load(pandas.DataFrame(lines, columns=["basket", "product", "shop"]), name="dense")
    rules = shop.mine_rules("dense", group="basket", item="product", partition="shop", count=2, confidence=0.1)
    section = shown(shop, rules.name)
    listed = embedded_rows(section)
    assert len(listed) < len(rules) / 2 and f"only {len(listed):,} of {len(rules):,} rows" in section.text_content()
    assert {row["partition"] for row in listed} == {"big", "small"}
    best = {str(rules.rows(sort=measure, limit=1)[0]["id"]) for measure in ("lift", "confidence", "support")}
    dots = {dot.text_content().partition(":")[0] for dot in figure(section, "Support").iter("circle")}
    assert best | dots <= {row["id"] for row in listed}
    monkeypatch.undo()
    assert len(embedded_rows(shown(shop, rules.name))) == len(rules) and len(shop.report(rules.name)) < 500_000


def test_a_tree_and_its_confusion_matrix(shop, shown):
    model = shop.mine_tree("loans", class_="repaid", name="risk")
    leaves = figure(shown(shop, "risk"), "Tree").find_class("coloured")
    assert [leaf[-1].text.split()[1] for leaf in leaves] == [row["class"] for row in model]
    score = shop.evaluate("risk", "loans", folds=3)
    matrix = figure(shown(shop, score.name), "Confusion")
    cells = {
        (row[0].text, predicted): int(cell.text)
        for row in matrix.xpath(".//tbody/tr")
        for predicted, cell in zip(texts(matrix, ".//thead//th"), row[1:], strict=True)
    }
    assert +Counter(cells) == {(row["actual"], row["predicted"]): row["count"] for row in score.rows(table="confusion")}
    section, recalls = (
        shown(shop, score.name),
        {row["class"]: row["value"] for row in score if row["metric"] == "recall"},
    )
    (tile,) = section.xpath(".//dl[@class='tiles']/div[starts-with(dt, 'recall')]")
    assert float(tile[1].text) == pytest.approx(recalls[tile[0].text.removeprefix("recall, of ")], abs=1e-4)
    assert next(row["class"] for row in rows(section) if row["metric"] == "recall") == "(mean of the classes)"
    assert shop.export("risk", format="sql").strip() in texts(shown(shop, "risk"), ".//pre")[-1]
    scored = shop.classify("risk", "loans")
    counts = Counter(row["class"] for row in scored)
    assert bars(figure(shown(shop, scored.name), "Loans")) == {name: str(count) for name, count in counts.items()}


def test_a_tree_that_was_written_by_hand(shop, shown, write):
    test = '<CONDITION><EQ><PARAM Name="purpose"/><VALUE String="home"/></EQ></CONDITION>'
    branches = '<TRUE-BRANCH><CLASS Value="yes"/></TRUE-BRANCH><FALSE-BRANCH><CLASS Value="no"/></FALSE-BRANCH>'
    shop.load(write("policy.xml", f"<CLASSIFICATION-TREE>{test}{branches}</CLASSIFICATION-TREE>"))
    leaves = figure(shown(shop, "policy"), "Tree").find_class("coloured")
    assert [texts(leaf, "*") for leaf in leaves] == [["purpose = home", "⇒ yes"], ["purpose != home", "⇒ no"]]


def test_a_large_tree_has_all_its_leaves_and_its_whole_sql(shop, shown):
    shop.load(pandas.DataFrame({"x": range(2000), "y": [f"c{x // 40}" for x in range(2000)]}), name="steps")
    model = shop.mine_tree("steps", class_="y")
    tree = figure(shown(shop, model.name), "Tree")
    assert len(tree.find_class("coloured")) == len(model) and tree.find_class("folded")
    for branch in tree.find_class("folded"):
        assert branch[0].findtext(".//summary") == f"{len(branch.find_class('coloured'))} leaves"
    assert {"2,000 rows", "2.0% c0"} <= set(texts(tree.find(".//li/div"), ".//small"))
    scored = shop.classify(model.name, "steps")
    longest = max((step.sql for step in scored.steps), key=len)
    assert len(longest) > 4000 and longest in texts(shown(shop, scored.name), ".//pre")


def test_rules_lead_with_a_finding_in_the_datas_words(shop, shown):
    lines = [
        (number, product)
        for number in range(40)
        for product in (["tea", "milk"] if number < 8 else ["tea"] if number < 10 else ["bread"])
    ]
    shop.load(pandas.DataFrame(lines, columns=["InvoiceNo", "product"]), name="till")
    rules = shop.mine_rules("till", group="InvoiceNo", item="product", count=2, confidence=0.9)
    section = shown(shop, rules.name)
    assert headline(section) == "Of the 8 invoices with milk, 100% also have tea, against 25% of all invoices."
    assert bars(section.find_class("terms")[0])["count"] == "How many invoices have both the body and the head."


def test_a_recommender_shows_the_nearest_of_its_commonest_items(shop, shown):
    lines = [(number, f"{kind}{number % 4}") for number in range(80) for kind in ("tent", "pegs")] + [(0, "tent1")]
    shop.load(pandas.DataFrame(lines, columns=["basket", "product"]), name="camping")
    section = shown(shop, shop.mine_recommender("camping", group="basket", item="product").name)
    assert headline(section).endswith("For the 21 baskets with tent1, the best offers are pegs1.")
    nearest = {card.findtext("h3/span"): card.findtext(".//dt") for card in section.find_class("cards")[0]}
    assert len(nearest) == 8 and nearest["pegs2"] == "tent2"


def test_subgroups_have_their_columns_own_headings(shop, shown):
    heading = "Amount <b> ($)"
    frame = pandas.DataFrame(
        {"shop": ["north", "south"] * 100, heading: [n % 2 * 50 + n % 7 + 0.5 for n in range(200)]}
    )
    section = shown(shop, shop.mine_subgroups(shop.load(frame, name="takings"), class_=heading).name)
    sentences = [headline(section), *bars(figure(section, "Each subgroup")), rows(section)[0]["sentence"]]
    assert all(f"{heading} averages" in sentence for sentence in sentences)


def test_predictions_at_a_moment_have_their_classes_drawn(db, shown):
    db.load(EXAMPLES / "shop")
    db.mine_tree("shop", key="customer", predict="not exists(invoice)", within="90 days", max_depth=1, name="churn")
    counts = Counter(row["class"] for row in db.classify("churn", "shop", name="scores"))
    drawn = bars(figure(shown(db, "scores", with_data=False), "Customer snapshots"))
    assert drawn == {name: str(count) for name, count in counts.items()}


def test_clusters_name_their_typical_members_and_outliers_only_with_data(shop, shown):
    points = [(f"p{n}", n % 2 * 100 + n % 5, n % 2 * 100 + n % 7) for n in range(60)] + [("stray", 40, 160)]
    shop.load(pandas.DataFrame(points, columns=["id", "x", "y"]), name="spots")
    clusters = shop.mine_clusters("spots", clusters=2)
    section = shown(shop, clusters.name)
    typical = texts(figure(section, "What sets"), ".//p/b")
    assert typical == [row["representative"] for row in clusters.rows(table="summary")]
    named = {one.text for one in figure(section, "Outliers").iter("li")}
    assert "stray" in named and named == {row["unit"] for row in clusters if row["outlier"]}
    assert "stray" not in shop.report(clusters.name) and "Typical" not in shop.report(clusters.name)


def test_a_dendrogram_and_a_similarity_map_keep_like_units_together(shop, shown):
    clusters = shop.mine_clusters("pages", clusters=2)
    labels = texts(figure(shown(shop, clusters.name), "Dendrogram"), ".//li")
    assert labels == sorted(labels, key=lambda label: label[:9] != labels[0][:9])
    assert {label.split(":")[0] for label in labels} == {"cluster 1", "cluster 2"}
    pairs = shop.mine_similarity("pages")
    lines = figure(shown(shop, pairs.name), "Similarity map").xpath(".//tbody/tr")
    units = [line[0].text.partition(" · ")[0] for line in lines]
    assert len({unit.split("/")[0] for unit in units[:3]}) == 1
    for pair in pairs:
        cell = lines[units.index(pair["a"])][1 + units.index(pair["b"])]
        assert float(cell.get("title")) == pytest.approx(pair["similarity"], abs=1e-3)


def test_many_units_are_sampled_and_merged(shop, shown):
    shop.load(pandas.DataFrame({"x": [n * n % 997 for n in range(120)], "y": range(120)}), name="points")
    nearest = figure(shown(shop, shop.mine_similarity("points", nearest=3).name), "Similarity map")
    assert "40 of 120 rows" in nearest.text_content() and len(nearest.xpath(".//td[@title]")) >= 40 + 2 * 20
    merged = figure(shown(shop, shop.mine_clusters("points", method="average-link", clusters=3).name), "Dendrogram")
    sizes = [int(label.split()[-2]) if label.endswith("rows") else 1 for label in texts(merged, ".//li")]
    assert (len(sizes), sum(sizes)) == (30, 120)


def test_subtrees_are_drawn_with_their_nesting(shop, shown):
    found = {row["id"]: row["pattern"] for row in shop.mine_subtrees("pages", count=3, max_size=4, name="shapes")}

    def written(node):
        return node[0].text + (f"({','.join(map(written, node[1]))})" if len(node) > 1 else "")

    cards = shown(shop, "shapes").find_class("gallery")[0]
    drawn = {int(card[1].text.partition(":")[0]): written(card.find(".//li")) for card in cards}
    assert drawn.items() <= found.items() and any("," in pattern for pattern in drawn.values())


def test_the_subtrees_that_are_drawn_cover_every_class(shop, shown):
    model = shop.mine_classifier("pages", class_="FOLDER", name="sorter")
    captions = texts(figure(shown(shop, "sorter"), "Subtrees"), ".//small")
    assert len(model) > 20 and {caption.split()[2][:-1] for caption in captions} == {row["class"] for row in model}


def test_an_empty_result_and_an_unknown_kind(shop, shown, monkeypatch):
    shop.mine_rules("purchases", group="receipt", item="product", support=1, name="none")
    assert "It has no rows." in shown(shop, "none").text_content()
    sets = shop.mine_itemsets("purchases", group="receipt", item="product", count=2, name="foreign")
    monkeypatch.delitem(registry._entry_points()["xdmsql.charts"], "ITEMSETS")
    section = shown(shop, "foreign")
    assert not section.xpath(".//figure") and len(rows(section)) == len(sets)


def test_the_lineage_links_each_item_and_old_versions_are_left_out(cli, tmp_path):
    assert cli("report", "-o", "r.html").status == 2 and not (tmp_path / "r.html").exists()
    shutil.copy(EXAMPLES / "loans.csv", tmp_path)
    cli("load", "loans.csv")
    cli("mine", "tree", "loans", "--class", "repaid", "--name", "risk")
    cli("evaluate", "risk", "loans", "--name", "score")
    for _ in range(2):
        cli("load", "loans.csv", "--force")
    assert cli("report", "-o", "r.html").err == "Wrote r.html.\n"
    page = html.parse(tmp_path / "r.html").getroot()
    lineage = page.get_element_by_id("lineage")
    lefts = {link[0].text.partition(",")[0]: int(link[1].get("x")) for link in lineage.iter("a")}
    assert lefts["loans@1"] < lefts["risk@1"] < lefts["score@1"] and len(lineage.xpath(".//path")) == 3
    for link in lineage.iter("a"):
        assert page.get_element_by_id(link.get("href")[1:])[0].text_content().split()[0] == link[0].text.split(",")[0]
    assert "loans@2" not in lefts and "Left out: 1 older version." in page.text_content()
    assert "risk@1 is made from loans@1, and there is now loans@3." in page.text_content()
    content = (EXAMPLES / "loans.csv").read_bytes()
    assert f"loans.csv: {len(content):,} bytes, SHA-256 {hashlib.sha256(content).hexdigest()}" in lineage.text_content()
    assert cli("report").out == (tmp_path / "r.html").read_text()
    assert "Did you mean risk?" in cli("report", "rsik").err
    assert cli("report", "-o", "missing/r.html").status == 2


def test_parameters_with_the_names_of_measures_do_not_choose_the_rows(db, pg, shown, monkeypatch):
    monkeypatch.setattr(row_tables, "MOST_ROWS", 100)
    pg.execute("""
        CREATE TABLE calls AS
        SELECT n AS id, n AS support, 's' || n % 7 AS status, n % 3 AS sql, CASE WHEN n > 5 THEN 'a' ELSE 'b' END AS y
        FROM generate_series(1, 700) n""")
    db.attach("calls")
    db.mine_tree("calls", class_="y", param="support", name="model")
    db.classify("model", "calls", extend="forecast", name="scored")
    text = shown(db, "scored").text_content()
    assert "100 of 700 rows: the first, taken from each class in turn." in text and "Columns left out" not in text


def test_no_connection_details_and_no_values_of_the_data(dsn, pg):
    pg.execute(
        "CREATE TABLE lines AS SELECT n / 2 AS basket, n % 2 AS item, 'private' AS card FROM generate_series(0, 9) n"
    )
    query = "SELECT * FROM lines WHERE card NOT IN ('host=far password=hunter2', 'postgresql://me:hunter2@far/db')"
    with xdmsql.connect(make_conninfo(dsn, password="opensesame")) as db:
        db.attach(query=query, name="lines")
        db.mine_rules("lines", group="basket", item="item", count=1, name="rules")
        page = db.report()
        assert "FROM public.lines" in page and "is from the table public.lines" in page
        assert [word for word in ("opensesame", "hunter2", "host=", "analyst", "private") if word in page] == []
        assert "private" not in db.report("lines") + db["lines"]._repr_html_()
        page = db.report(with_data=True)
        assert [word for word in ("opensesame", "hunter2", "host=", "analyst", "private") if word in page] == [
            "private"
        ]
        pg.execute("DROP TABLE lines")
        assert "It cannot be shown" in db.report("lines", with_data=True) and "<circle" in db.report()
        rules = db["rules"]
    assert rules._repr_html_() is None


def test_imported_items_with_absent_inputs_or_no_content(shop, db):
    shop.mine_rules("purchases", group="receipt", item="product", count=2, name="sent")
    db.apply(shop.export(only=["sent"]))
    assert all(words in db.report() for words in ("purchases@1, absent", "It was imported", "<circle"))
    db.apply(shop.export("loans", abstract=True))
    assert "only a reference" in db.report("loans")
