"""The page in Chromium, which CHROMIUM names if it is not on the path."""

import os
import shutil

import pandas
import pytest

webdriver = pytest.importorskip("selenium.webdriver")
Wait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait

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
    products = [*awkward, "tea", "green tea pot", "pot of green tea", "x" * 300]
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
    db.load(pandas.DataFrame({"x": range(800), "y": [f"c{x // 40}" for x in range(800)]}), name="steps")
    db.mine_tree("steps", class_="y")
    path = tmp_path_factory.mktemp("report") / "report.html"
    db.report(with_data=True, to=path)
    return path


@pytest.fixture
def page(browser, report):
    resize(browser, 1280)
    browser.get(report.as_uri())
    yield browser
    assert browser.get_log("browser") == []


def resize(page, width):
    metrics = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def filtered(page, text):
    """Filter the rules, and give the caption and the problem."""
    return page.execute_script(
        """const listing = document.querySelector("#item-1 .listing"), input = listing.querySelector("input");
        input.value = arguments[0];
        input.dispatchEvent(new Event("input", { bubbles: true }));
        return [".caption", ".warning"].map(part => listing.querySelector(part).textContent);""",
        text,
    )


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
    page.execute_script("document.querySelector('#item-1 .listing > :last-child > :last-child').click()")
    assert {row["head"] for row in visible(page)} >= {*awkward[:3], r"bell\x07 turn\u202e"}
    scripts = "document.querySelectorAll('script:not([type])').length"
    found = f"[window.ran, {scripts}, document.images.length, performance.getEntriesByType('resource')]"
    assert page.execute_script(f"return {found}") == [None, 1, 0, []]


def test_the_policy_stops_any_other_script(page):
    page.execute_script("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran=1'}))")
    assert page.execute_script("return window.ran") is None
    assert "Content Security Policy" in page.get_log("browser")[0]["message"]
    assert "default-src 'none'" in page.find_element("css selector", "meta[http-equiv]").get_attribute("content")


def test_filtering_and_sorting_by_keyboard(page, module_db):
    keys, rules = webdriver.Keys, module_db["rules"].rows(sort="lift")
    page.find_element("css selector", "#item-1 input").send_keys("head=TEA lift > 0.81")
    wanted = [rule for rule in rules if rule["head"] == ["tea"] and rule["lift"] > 0.81]
    assert wanted and ids(visible(page)) == ids(wanted)
    assert page.find_element("css selector", "#item-1 .caption").text.startswith(
        f"{len(wanted)} of {len(rules):,} rows"
    )

    def press(*pressed):
        webdriver.ActionChains(page, duration=0).send_keys(*pressed).perform()

    press(keys.TAB, keys.DOWN)
    wanted = [rule for rule in wanted if rule["partition"] == "north"]
    assert len(wanted) > 2 and ids(visible(page)) == ids(wanted)
    press(keys.TAB * (3 + module_db["rules"].columns().index("support")), keys.ENTER)
    assert ids(visible(page)) == ids(sorted(wanted, key=lambda rule: -rule["support"]))
    press(keys.SPACE)
    assert ids(visible(page)) == ids(sorted(wanted, key=lambda rule: rule["support"]))
    assert page.find_element("css selector", "#item-1 [aria-sort=ascending]").text == "support"


def test_the_filter_reads_names_and_numbers_as_they_are_printed(page, module_db):
    rules, lift = module_db["rules"].rows(), visible(page)[0]["lift"]
    with_pot = sum("green tea pot" in rule["body"] for rule in rules)
    counts = {
        "body:GREEN TEA POT": with_pot,
        'body:"green tea pot"': with_pot,
        '"green tea pot"': sum("green tea pot" in rule["body"] + rule["head"] for rule in rules),
        "count < 1,000 and support >= 20%": sum(rule["support"] >= 0.2 for rule in rules),
        f"lift = {lift}": sum(f"{rule['lift']:.4g}" == lift for rule in rules),
    }
    assert all(counts.values())
    assert {text: int(filtered(page, text)[0].split()[0].replace(",", "")) for text in counts} == counts
    assert "There is no column or text “lfit”" in filtered(page, "lfit > 2")[1]
    assert "needs a number" in filtered(page, "lift > high")[1]
    caption, _ = filtered(page, "head=tea")
    page.get("about:blank")
    page.back()
    Wait(page, 10, 0.05).until(lambda _: page.find_element("css selector", "#item-1 .caption").text == caption)


def test_a_dot_selects_its_rules_and_a_branch_unfolds(page):
    def members(dot):
        first, *_, last = dot.get_attribute("textContent").split("\n")
        return int(first.partition(":")[0]), 1 + (int(last.split()[0]) if last.endswith("more") else 0)

    def is_selected(dot):
        rule, count = members(dot)
        return rule in ids(visible(page)) and len(visible(page)) == count

    dot = page.find_elements("css selector", "#item-1 circle")[-1]
    webdriver.ActionChains(page, duration=0).click(dot).perform()
    assert is_selected(dot)
    webdriver.ActionChains(page, duration=0).send_keys(webdriver.Keys.RIGHT, webdriver.Keys.ENTER).perform()
    assert page.switch_to.active_element != dot and is_selected(page.switch_to.active_element)
    branch = page.find_element("css selector", ".tree .folded")
    leaf = branch.find_element("css selector", "ul > li")
    assert not leaf.is_displayed()
    branch.find_element("css selector", "summary").click()
    assert leaf.is_displayed()
    beyond = """const [leaf] = arguments;
        return leaf.getBoundingClientRect().left - leaf.closest(".scroll").getBoundingClientRect().right"""
    Wait(page, 10, 0.05).until(lambda _: page.execute_script(beyond, leaf) < -100)


def test_the_lineage_leads_to_an_item_by_keyboard(page):
    page.execute_script("document.querySelector('#lineage a[href=\"#item-3\"]').focus()")
    webdriver.ActionChains(page).send_keys(webdriver.Keys.ENTER).perform()
    assert page.find_element("css selector", ":target h2").text.startswith("score@1")


@pytest.mark.parametrize(("width", "medium"), [(320, "screen"), (700, "print")])
def test_no_rule_or_tree_is_cut_off_on_a_phone_or_on_paper(page, width, medium):
    resize(page, width)
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": medium})
    page.execute_script("document.querySelectorAll('details').forEach(one => one.open = true)")
    edges = "[...document.querySelectorAll('#item-1 td, .tree div')].map(one => one.getBoundingClientRect().right)"
    widest = page.execute_script(f"return Math.max(document.documentElement.scrollWidth, ...{edges})")
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert widest <= width
