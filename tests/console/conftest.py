import pytest
from playwright.sync_api import sync_playwright

from console.tab import OTHER_NAME, SECONDS, Tab, fill
from support.servers import program


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


# Not for the whole run, since Playwright's event loop would be in the way of other tests' own.
@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.long)]
)
def browser(request, downloads):
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(
                executable_path=program("chromium"),
                args=[f"--host-resolver-rules=MAP {OTHER_NAME} 127.0.0.1"],
                downloads_path=downloads,
            )
        else:
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=program("firefox-esr"),
                firefox_user_prefs={"network.dns.localDomains": OTHER_NAME},
                downloads_path=downloads,
            )


@pytest.fixture(scope="module")
def profile(browser):
    """Shared, so that the page's files come from its cache."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(1000 * SECONDS)
    # The policy forbids loading anything from elsewhere.
    context.add_init_script(
        """addEventListener('securitypolicyviolation',
            event => { throw new Error(`${event.violatedDirective} ${event.blockedURI}`) })"""
    )
    return context


@pytest.fixture
def new_tab(profile):
    """No tab may throw, or break its content security policy."""
    errors = []

    def create(url):
        page = profile.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("dialog", lambda dialog: dialog.accept())
        return Tab(page, url)

    yield create
    for page in profile.pages:
        page.close()
    assert not errors


@pytest.fixture
def tab(new_tab, service):
    return new_tab(service.console)


@pytest.fixture
def shop(new_collection):
    collection = new_collection("vectors")
    fill(collection, 24)
    return collection


@pytest.fixture
def session(shop):
    return shop.query(image_id="v0000")
