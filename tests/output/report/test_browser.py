"""The page in Chromium, which CHROMIUM names if it is not on the path."""

import os
import shutil

import pandas
import pytest

webdriver = pytest.importorskip("selenium.webdriver")

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = os.environ.get("CHROMIUM") or shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*FLAGS.split(), "disable-sync", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture(scope="module")
def report(module_db, awkward, tmp_path_factory):
    products = [*awkward, "tea", "x" * 300]
    lines = [
        (basket, product, ("north", "south")[basket % 2])
        for basket in range(60)
        for place, product in enumerate(products)
        if (basket * basket + place * basket // 2 + place) % 5 < 3
    ]
    db, name = module_db, "<b>&'sales\""
    db.load(pandas.DataFrame(lines, columns=["basket", "product", "shop"]), name=name)
    db.mine_rules(name, group="basket", item="product", partition="shop", count=3, confidence=0.2, name="rules")
    db.mine_tree(name, class_="product", name="</title>")
    db.evaluate("</title>", name, name="score")
    db.mine_clusters(name, clusters=3, name="kinds")
    db.mine_similarity(name, nearest=2, name="alike")
    path = tmp_path_factory.mktemp("report") / "report.html"
    db.report(with_data=True, to=path)
    return path


@pytest.fixture
def page(browser, report):
    browser.get(report.as_uri())
    yield browser
    assert browser.get_log("browser") == []


def visible(page):
    """The rows of the rules' table."""
    return page.execute_script(
        """const table = document.querySelector("#item-1 .rows");
        const names = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
        return [...table.tBodies[0].rows].filter(row => row.offsetHeight)
          .map(row => Object.fromEntries(names.map((name, at) => [name, row.cells[at].textContent])));"""
    )


def ids(rows):
    return [int(row["id"]) for row in rows]


def test_users_text_stays_text_and_nothing_is_fetched(page, awkward):
    assert {row["head"] for row in visible(page)} >= {*awkward[:3], r"bell\x07 turn\u202e"}
    found = "[window.ran, document.scripts.length, document.images.length, performance.getEntriesByType('resource')]"
    assert page.execute_script(f"return {found}") == [None, 1, 0, []]


def test_the_policy_stops_any_other_script(page):
    page.execute_script("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran=1'}))")
    assert page.execute_script("return window.ran") is None
    assert "Content Security Policy" in page.get_log("browser")[0]["message"]
    assert "default-src 'none'" in page.find_element("css selector", "meta[http-equiv]").get_attribute("content")


def test_filtering_and_sorting_by_keyboard(page, module_db):
    keys, listed = webdriver.Keys, set(ids(visible(page)))
    rules = [rule for rule in module_db["rules"].rows(sort="lift") if rule["id"] in listed]
    page.find_element("css selector", "#item-1 input").send_keys("head:TEA lift > 0.81")
    wanted = [rule for rule in rules if rule["head"] == ["tea"] and rule["lift"] > 0.81]
    assert wanted and ids(visible(page)) == ids(wanted)
    assert page.find_element("css selector", "#item-1 output").text.startswith(
        f"{len(wanted)} of the {len(rules)} rows"
    )

    def press(*pressed):
        webdriver.ActionChains(page, duration=0).send_keys(*pressed).perform()

    press(keys.TAB, keys.DOWN)
    wanted = [rule for rule in wanted if rule["partition"] == "north"]
    assert len(wanted) > 2 and ids(visible(page)) == ids(wanted)
    press(keys.TAB * (2 + module_db["rules"].columns().index("support")), keys.ENTER)
    assert ids(visible(page)) == ids(sorted(wanted, key=lambda rule: -rule["support"]))
    press(keys.SPACE)
    assert ids(visible(page)) == ids(sorted(wanted, key=lambda rule: rule["support"]))
    assert page.find_element("css selector", "#item-1 [aria-sort=ascending]").text == "support"


def test_the_lineage_leads_to_an_item_by_keyboard(page):
    page.execute_script("document.querySelector('#lineage a[href=\"#item-3\"]').focus()")
    webdriver.ActionChains(page).send_keys(webdriver.Keys.ENTER).perform()
    assert page.find_element("css selector", ":target h2").text.startswith("score@1")


@pytest.mark.parametrize("width", [320, 1280])
def test_the_page_is_no_wider_than_the_screen(page, width):
    metrics = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    page.execute_script("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.execute_script("return document.documentElement.scrollWidth") <= width
