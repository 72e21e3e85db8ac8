from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

VIEW = """
const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
const name = (each) => each.querySelector("a, span:not([class])").textContent;
return {
  boards: shown(".board").map((board) => board.id),
  rows: shown(`#${arguments[0]} .model`).map(name),
  chart: shown(`#${arguments[0]} .title`).map(name),
  controls: shown("input, select").map((each) => each.type === "checkbox" ? each.checked : each.value),
  sorted: shown("[aria-sort]").map((each) => [each.dataset.key, each.ariaSort]),
};
"""


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def test_the_view_survives_back_and_reload(field, site, browser):
    board = site.boards[0]
    views = []

    def view():
        return browser.execute_script(VIEW, board.id)

    def step():
        views.append(now := view())
        assert now["chart"] == now["rows"]
        return now

    def ordered(key, measure):
        having = [entry for entry in board.entries if key in entry.figures]
        return [entry.model for entry in sorted(having, key=lambda entry: measure(entry.figures[key].value))]

    browser.get((field / "site/index.html").as_uri())
    assert step()["rows"] == [entry.model for entry in board.entries]
    find(browser, "[data-key=gap_MS] button").click()
    assert step()["rows"] == [*ordered("gap_MS", lambda value: value), "empty"]
    Select(find(browser, ".order")).select_by_value("size.gap_MS")
    assert step()["rows"] == [*ordered("gap_MS", abs), "empty"] != views[-2]["rows"]
    find(browser, "[data-key=gap_MS] button").click()
    assert step()["rows"] == [*ordered("gap_MS", lambda value: -abs(value)), "empty"]
    Select(find(browser, "#dataset")).select_by_value("starter")
    assert step()["boards"] == [board.id]
    find(browser, "#model").send_keys("FAI")
    assert step()["rows"] == ["fair"]

    shared = browser.current_url
    browser.refresh()
    assert view() == views[-1]
    browser.find_element(By.LINK_TEXT, "fair").click()
    assert find(browser, "h1").text == "fair"
    assert browser.execute_script(
        "return document.images.length > 2 && [...document.images].some((image) => image.naturalWidth)"
    )
    for earlier in reversed(views):
        browser.back()
        assert view() == earlier

    browser.get(shared)
    assert view() == views[-1]
    find(browser, "#rerun").click()
    assert find(browser, "#nothing").is_displayed()
    find(browser, "#reset").click()
    assert view() == views[0]
    browser.get(f"{browser.current_url}?dataset=gone&sort.{board.id}=-size.%22%5D")
    assert view() == views[0]
    assert not browser.get_log("browser")


def test_the_papers_models_the_marks_and_the_links_on_a_phone(varied, browser):
    usual, paper = varied.boards[:2]
    metrics = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get((varied.site / "index.html").as_uri())
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
    assert len(browser.execute_script(VIEW, usual.id)["rows"]) == 4
    find(browser, ".with-paper").click()
    browser.refresh()
    rows = browser.find_elements(By.CSS_SELECTOR, f"#{usual.id} .model")
    assert ["as published" in row.text for row in rows] == [False] * 4 + [True] * 6
    assert "not the paper's rows" in find(browser, f"#{usual.id} .caveats").text
    assert "rerun disagrees" in find(browser, f"#{usual.id} tr.disputed .alarm").text
    assert "float16" in rows[1].text

    cells = browser.find_elements(By.CSS_SELECTOR, f"#{usual.id} tbody tr:nth-child(3) td")[2:]
    for heading, cell in zip(usual.headings, cells, strict=True):
        low, high = usual.entries[2].figures[heading.key].ci or (0, 0)
        assert bool(cell.get_attribute("class")) == (low > 0 or high < 0), heading.key

    browser.execute_script("document.querySelector('.frame').scrollTo(300, 200)")
    heading, cell, frame = (find(browser, selector).rect for selector in ("[data-key=model]", ".model", ".frame"))
    assert heading["x"] == cell["x"] == frame["x"]
    assert abs(find(browser, "thead").rect["y"] - frame["y"]) < 1

    # This model is on both boards, and each link must land on its own run.
    for board, place in ((usual, "Rank 3 of 3"), (paper, "Rank 1 of 1")):
        page = paper.entries[0].page
        browser.execute_script("arguments[0].click()", find(browser, f"#{board.id} .model a[href^='{page}']"))
        assert find(browser, ":target .standing").text.startswith(f"{place} on {board.title}")
        assert f"protocol:{board.protocol}|" in find(browser, ":target").get_attribute("textContent")
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
        find(browser, ":target .standing a").click()
        assert find(browser, ":target").get_attribute("id") == board.id
    assert not browser.get_log("browser")
