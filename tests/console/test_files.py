"""Files in the console: uploads, examples and boxes, which need the real network."""

import io
import json

import pytest
from PIL import Image
from playwright.sync_api import expect

from console.tab import labels_of, upload
from morelike import Box
from support.pictures import drawing, encode, picture, undecodable_png
from support.processes import fetch


def add(tab, *files):
    tab.page.set_input_files("#add-files", [upload(*file) for file in files])


def ids_in(collection):
    return [image.id for image in collection.images()]


def test_uploads_keep_each_picture_once_and_list_what_failed(tab, photos, shop):
    files = [("a.png", picture(1)), ("a.png", picture(2)), ("a.png", picture(1))]
    tab.open(photos)
    tab.shows("No pictures yet")
    add(tab, *files, ("notes.png", b"words"), ("broken.png", undecodable_png()))
    expect(tab.messages).to_contain_text("3 pictures uploaded, 1 already there, 1 failed")
    tab.until(lambda: tab.ids() == ["a.png", "a.png (2)"])
    assert photos.get("a.png").sha256 != photos.get("a.png (2)").sha256
    tab.page.reload()
    tab.shows("2 failed")
    tab.button("2 failed").click()
    expect(tab.page.locator(".failures dt")).to_have_text(["notes.png", "broken.png"])
    tab.open(shop)
    expect(tab.page.locator("button.warning")).to_have_count(0)

    tab.open(photos)
    add(tab, files[1], ("notes.png", picture(3)), ("broken.png", picture(4)))
    expect(tab.messages).to_contain_text("2 pictures uploaded, 1 already there.")
    tab.until(lambda: len(tab.ids()) == 4 and not tab.page.locator("button.warning").count())


def test_a_name_that_is_taken_during_an_upload_loses_neither_picture(tab, photos):
    tab.open(photos)
    gate = tab.hold("AddImage")
    add(tab, ("a.png", picture(1)))
    tab.until(lambda: gate.waiting)
    theirs = photos.add("a.png", picture(2))
    gate.open()
    tab.until(lambda: tab.ids() == ["a.png", "a.png (2)"])
    assert photos.get("a.png").sha256 == theirs.sha256


def test_a_session_that_began_elsewhere_counts_its_file_and_gets_its_box_back(tab, photos):
    photos.add("a", picture(1))
    session, box = photos.query(picture(2)), Box(0, 0, 0.5, 0.75)
    session.feedback(boxes={"a": box})
    tab.open(session)
    tab.shows("2 relevant")
    tab.focus("a")
    tab.press("n")
    tab.until(lambda: session.info().irrelevant == ["a"])
    tab.press("u")
    tab.wait_until_sent()
    assert (session.info().boxes, session.info().unlisted) == ({"a": box}, 1)


def test_a_reload_in_an_upload_asks_first_and_names_what_is_missing(tab, photos):
    asked = []
    tab.page.on("dialog", lambda dialog: asked.append(dialog.type))
    tab.open(photos)
    tab.page.get_by_role("heading", name="All pictures").click()
    gate = tab.hold("AddImage")
    add(tab, ("late.png", picture(1)))
    tab.until(lambda: gate.waiting)
    tab.page.reload()
    tab.button("1 failed").click()
    expect(tab.dialog).to_contain_text("late.pngThe page was closed")
    assert asked == ["beforeunload"]
    tab.button("Clear the list").click()
    expect(tab.page.locator("button.warning")).to_have_count(0)


def test_uploads_go_to_the_collection_that_was_chosen_in_an_outage(tab, new_collection):
    old, new = new_collection(), new_collection()
    tab.open(old)
    mend = tab.cut()
    tab.page.get_by_label("Collection", exact=True).select_option(new.name)
    expect(tab.messages).to_contain_text("The server does not answer")
    mend()
    add(tab, ("a.png", picture(1)))
    tab.until(lambda: tab.ids() == ["a.png"])
    assert (ids_in(old), ids_in(new)) == ([], ["a.png"])
    expect(tab.messages).not_to_contain_text("does not answer")


@pytest.mark.long
def test_failed_files_hide_no_picture_and_a_copy_can_be_removed(tab, photos):
    broken, original = undecodable_png(), drawing(1, size=(320, 240))
    photos.add_many((f"bad{n}", broken) for n in range(125))
    assert photos.info().failed == 125
    photos.add("one", encode(original))
    photos.add("two", encode(original, "JPEG", quality=95))
    tab.open(photos)
    assert tab.ids() == ["one", "two"]
    tab.follow("Duplicates")
    tab.button("Keep only this: one").wait_for()
    assert not tab.serious_violations()
    tab.button("Keep only this: one").click()
    tab.button("Remove").click()
    tab.shows("No duplicates")
    assert [image.id for image in photos.images(state="ready")] == ["one"]


@pytest.mark.long
def test_a_box_survives_its_keys_and_a_result_is_explained_by_its_parts(tab, client, photos):
    photos.add_many((f"{c}{n}", picture(n, colour=c)) for n, c in enumerate(["red", "blue"] * 4))
    tab.open(photos, "?image=red0")
    area = tab.page.locator(".canvas").bounding_box()
    tab.page.mouse.move(area["x"] + 0.1 * area["width"], area["y"] + 0.1 * area["height"])
    tab.page.mouse.down()
    tab.page.mouse.move(area["x"] + 0.7 * area["width"], area["y"] + 0.9 * area["height"])
    tab.page.mouse.up()
    tab.button("Start from this part").click()
    session = client.session(tab.session_name())
    session.feedback(irrelevant="blue1")
    etag = session.info().etag
    tab.shows("1 irrelevant")

    def parts():
        return {kernel.box for kernel in session.explain().kernels if kernel.box}

    before = parts()
    assert max(box.right for box in before) < 0.71
    tab.focus("red0")
    tab.press("y")
    tab.wait_until_sent()
    assert session.info().etag == etag
    tab.focus("red0")
    tab.press("n")
    tab.press("u")
    tab.wait_until_sent()
    assert session.info().etag != etag
    assert parts() == before

    def best_share(id):
        return max((match.share for match in session.explain_result(id).matches), default=0)

    id = max(["red2", "red4", "red6"], key=best_share)
    assert best_share(id) > 0
    tab.card(id).locator(".picture").click()
    pairs = tab.page.locator(".matches li")
    expect(pairs.first).to_contain_text("resemblesin red0")
    expect(tab.page.locator(".canvas .box")).to_have_count(pairs.count())
    expect(pairs.first.locator("image")).to_have_count(2)
    words = tab.page.locator(".why").text_content()
    assert not [term for term in session.explain_result(id).shares if term in words]
    assert not tab.serious_violations()

    tab.button("Choose a part").press("Enter")
    for key in "ArrowLeft", "Shift+ArrowDown":
        tab.press(key)
    assert tab.page.locator(".chosen").evaluate("box => box.style.inset") == "25% 30% 20% 20%"
    tab.button("More like this part").press("Enter")
    tab.until(
        lambda: labels_of(session) == {"red0": "relevant", id: "relevant", "blue1": "irrelevant"}
    )


@pytest.mark.long
def test_a_start_file_shows_upright_in_any_format_and_stays_with_its_session(tab, photos):
    photos.add("stored", picture(2))
    turned, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    drawing(1).save(turned, "WEBP", exif=exif)
    tab.open(photos)
    for name, data, width in [
        ("a.heic", encode(drawing(1), "HEIF"), 128),
        ("turned.webp", turned.getvalue(), 96),
    ]:
        tab.press("Escape")
        tab.page.set_input_files("#start-file", upload(name, data))
        expect(tab.page.get_by_alt_text(name)).to_have_js_property("naturalWidth", width)
    tab.button("Start from this picture").click()
    tab.session_name()
    tab.page.reload()
    expect(tab.counts).to_have_text("1 relevant, 0 irrelevant")
    expect(tab.page.locator(".toolbar image")).to_have_attribute("width", "96")


def test_no_other_site_can_call_it_and_bad_bodies_are_refused(service):
    url, kind = f"{service.console}/rpc/ListCollections", {"Content_Type": "application/json"}
    assert fetch(url, b"{}", **kind, Origin=service.console)[0] == 200
    assert fetch(url, b"{}", **kind, Origin="http://other.test")[0] == 403
    assert fetch(url, b"{}", **kind, Origin="null")[0] == 403
    assert fetch(url, b"{}", Content_Type="text/plain")[0] == 403
    assert fetch(url, b"{}", **kind, Host="other.test", Origin="http://other.test")[0] == 403
    assert fetch(url)[0] == fetch(f"{service.console}/../console.py")[0] == 404
    for path, body in [
        ("rpc/ListCollections", b"["),
        ("each/GetImage", b"{}"),
        ("each/GetImage", json.dumps([{}] * 201).encode()),
        ("file/sha256", b'{"data": "?"}'),
        ("file/preview", b'{"data": "d29yZHM="}'),
    ]:
        assert fetch(f"{service.console}/{path}", body, **kind)[0] == 400


@pytest.mark.long
def test_typing_on_after_a_search_by_words_labels_nothing(tab, client, new_collection):
    photos = new_collection("text")
    photos.add_many((f"p{n}", picture(n)) for n in range(8))
    tab.open(photos)
    tab.page.get_by_role("searchbox").press_sequentially("red\n")
    session = client.session(tab.session_name())
    tab.until(lambda: tab.ids("suggestions"))
    tab.page.keyboard.type(" any sunny day")
    expect(tab.page.get_by_role("searchbox")).to_have_value("red any sunny day")
    expect(tab.counts).to_have_text("1 relevant, 0 irrelevant")
    assert not labels_of(session)
