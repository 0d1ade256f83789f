"""The console shows what the server holds, and does the whole job, with or without a pointer."""

import csv

import pytest
from playwright.sync_api import expect

from console.tab import MARKUP, fill, labels_of, preview, vector
from morelike.sources.label_files import read_labels


def test_another_clients_writes_show_even_if_no_count_changes(tab, client, shop, new_collection):
    shop.add("a", vector(1), preview=preview(41))
    mend = tab.cut("GetPreview")
    with tab.page.expect_request("**/GetPreview"):
        tab.open(shop)
    mend()
    tab.until(lambda: tab.cards()[0] == ["a", "", 41])

    shop.add("a", vector(1), preview=preview(42))
    shop.remove("v0000")
    shop.add(MARKUP, vector(2), {MARKUP: MARKUP})
    shop.query(image_id="a").save(MARKUP)
    other = new_collection("vectors")
    # By its own timer, with no event to wake it.
    expect(tab.card("a").locator("img")).to_have_js_property("naturalWidth", 42)
    expect(tab.page.locator(".concepts")).to_contain_text(MARKUP)
    expect(tab.page.get_by_label("Collection", exact=True)).to_contain_text(other.name)
    tab.until(lambda: tab.ids()[:3] == [MARKUP, "a", "v0001"])
    tab.card(MARKUP).locator(".picture").click()
    expect(tab.page.locator(".facts")).to_have_text(MARKUP * 2)
    assert (tab.page.title(), tab.page.locator("b").count()) == ("morelike", 0)

    client.delete_collection(shop.name)
    tab.shows(f"There is no collection “{shop.name}”")
    assert not tab.ids()


@pytest.mark.long
def test_a_slow_server_shows_work_and_an_old_error_goes(tab, shop):
    tab.open(shop, "?image=v0000")
    mend = tab.cut("Query")
    tab.button("Start from this picture").click()
    expect(tab.messages).to_contain_text("The server does not answer")
    mend()
    query, results = tab.hold("Query"), tab.hold("ListResults")
    tab.button("Start from this picture").click()
    expect(tab.page.locator("[role=progressbar]")).to_be_visible()
    expect(tab.messages).to_be_empty()
    query.open()
    expect(tab.page.get_by_text("Loading…")).to_be_visible()
    results.open()
    expect(tab.card("v0000")).to_have_attribute("data-label", "relevant")


@pytest.mark.long
def test_filters_by_metadata_and_by_concept_stay_in_the_address(tab, shop, session):
    session.feedback(relevant=["v0003"], irrelevant=["v0001", "v0002"])
    session.save("a/b?")
    tab.open(shop)
    tab.button("Filter").click()
    tab.page.get_by_label("Field").fill("price")
    tab.page.get_by_label("Test").select_option("is at least")
    tab.page.get_by_label("Value").last.fill("10")
    tab.button("Apply").click()
    tab.button("Filter").click()
    tab.page.get_by_label("By concept").check()
    tab.page.get_by_label("Test").select_option("Does not match")
    tab.button("Apply").click()
    where = {"price": {"$gte": 10}, "$not": {"$concept": "a/b?"}}
    expected = [image.id for image in shop.images(where=where)]
    assert 0 < len(expected) < 14
    tab.page.reload()
    tab.until(lambda: tab.ids() == expected)

    tab.open(session, '?filter=["is","kind","b"]&filter=["not","price","4"]&filter=[&hide=labelled')
    assert sorted(tab.ids() + tab.ids("suggestions")) == [f"v{n:04}" for n in range(7, 24, 3)]
    tab.open(shop, '?filter=["concept","gone",""]')
    tab.shows("There is no concept")
    tab.button("Remove the filter: Matches “gone”").click()
    tab.until(lambda: len(tab.ids()) == 24)


@pytest.mark.long
def test_an_audit_gives_an_estimate_and_the_exports_equal_the_api(tab, new_collection, downloads):
    shop, formula = new_collection("vectors"), '=1+1,"é" '
    fill(shop, 90)
    shop.add(formula, vector(0))
    session = shop.query(image_id=formula)
    session.feedback(irrelevant=["v0001", "v0002"])
    tab.open(session, "/audit")
    tab.shows("No estimate yet")
    tab.button("Draw 20 pictures").click()
    tab.until(tab.focused)
    sample = tab.ids()
    assert len(sample) == 20
    for id in sample:
        tab.press("n" if int(id[1:]) % 3 else "y")
    tab.shows("From 20 audited pictures")
    tab.until(
        lambda: (
            tab.page.locator(".figure b").last.text_content()
            == f"{session.estimate().remaining.value:.0f}"
        )
    )

    def whole_files():  # Firefox's driver tells of no download.
        named = (path for path in downloads.iterdir() if path.suffix in ("", ".csv"))
        return {path for path in named if path.stat().st_size}

    def export(choice):
        tab.button("Export").click()
        tab.page.get_by_label(choice).check()
        earlier = whole_files()
        tab.button("Download").click()
        expect(tab.dialog).to_have_count(0)
        tab.until(lambda: whole_files() - earlier)
        [path] = whole_files() - earlier
        return path

    signs = {id: 1 if label == "relevant" else -1 for id, label in labels_of(session).items()}
    assert read_labels(export("The labels")) == signs
    with export("The matches").open(encoding="utf-8-sig", newline="") as file:
        exported = {row["id"] for row in csv.DictReader(file)}
    matches = {hit.id for hit in session.results(None) if hit.relevant}
    assert exported == matches - {formula} | {f"'{formula}'"}


def test_the_whole_job_by_keyboard_alone(tab, shop):
    # Tab past the page's end would go on into the browser's own controls.
    next_key = """button => button === document.activeElement ? 'Enter'
        : document.activeElement.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_PRECEDING
        ? 'Shift+Tab' : 'Tab'"""

    def use(name):
        button = tab.button(name).element_handle()
        for _ in range(40):
            tab.press(key := button.evaluate(next_key))
            if key == "Enter":
                return
        pytest.fail(f"the Tab key does not reach {name}")

    shop.query(image_id="v0001").save("taken")
    tab.open(shop)
    use("Skip to the pictures")
    for key in "ArrowDown", "x", "ArrowRight", "x":
        tab.press(key)
    use("Remove 2")
    use("Remove")
    tab.until(lambda: not {"v0006", "v0007"} & set(tab.ids()))
    assert shop.info().ready == 22

    use("Skip to the pictures")
    tab.press("Enter")
    use("Start from this picture")
    tab.until(lambda: tab.ids("suggestions")[:1] == [tab.focused()])
    tab.press("n")
    use("Save")
    tab.page.keyboard.type("first\n")
    tab.shows("first", ".concepts")
    use("Rename first")
    tab.press("ControlOrMeta+a")
    tab.page.keyboard.type("taken\n")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("exists")
    tab.press("ControlOrMeta+a")
    tab.page.keyboard.type("any/new\n")
    expect(tab.page.locator(".concepts .name")).to_have_text(["any/new", "taken"])
    use("Delete taken")
    use("Delete")
    expect(tab.page.locator(".concepts .name")).to_have_text(["any/new"])
    assert [(c.name, c.relevant, c.irrelevant) for c in shop.concepts()] == [("any/new", 1, 1)]


def test_a_save_during_a_rename_is_kept(tab, shop, session):
    session.save("old")
    tab.open(shop)
    gate = tab.hold("DeleteConcept")
    tab.button("Rename old").press("Enter")
    tab.press("ControlOrMeta+a")
    tab.page.keyboard.type("new\n")
    tab.until(lambda: gate.waiting)
    session.feedback("v0001")
    session.save("old", replace=True)
    gate.open()
    expect(tab.dialog.get_by_role("alert")).to_contain_text("kept under both names")
    assert [(c.name, c.relevant) for c in shop.concepts()] == [("new", 1), ("old", 2)]


@pytest.mark.long
def test_on_a_phone_the_counts_and_save_stay_in_sight(tab, session):
    tab.page.set_viewport_size({"width": 360, "height": 640})
    tab.open(session)
    tab.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    tab.page.wait_for_selector("[aria-posinset='18']")
    for control in tab.counts, tab.button("Save"):
        expect(control).to_be_in_viewport(ratio=1)
    assert tab.page.evaluate("scrollY > 300 && document.documentElement.scrollWidth <= innerWidth")
    last = tab.page.locator(".card").last
    place = last.bounding_box()
    last.get_by_label("Less like this").click()
    expect(tab.button("Rank again")).to_be_in_viewport(ratio=1)
    assert last.bounding_box() == place
    tab.button("Save").click()
    assert tab.page.get_by_label("Concept name").bounding_box()["width"] > 250


@pytest.mark.parametrize(
    ("scheme", "width"), [("light", 1280), pytest.param("dark", 390, marks=pytest.mark.long)]
)
def test_axe_finds_nothing_serious(tab, shop, session, scheme, width):
    session.feedback(relevant=["v0003", "v0001"], irrelevant=["v0002", "v0004", "v0007"])
    session.save("kept")
    tab.page.emulate_media(color_scheme=scheme)
    tab.page.set_viewport_size({"width": width, "height": 600})
    for place, rest, button in [
        (shop, "", None),
        (session, "", None),
        (session, "/audit", None),
        (session, "?image=v0003", None),
        (session, "/labels", None),
        (shop, "", "Filter"),
    ]:
        tab.open(place, rest)
        if button:
            tab.button(button).click()
        assert not tab.serious_violations()
