import pytest

from tests.annotate.servers import run_server, write_project

LOCAL_URL_PREFIXES = ('http://127.0.0.1:', 'data:', 'blob:')


@pytest.fixture
def server(tmp_path):
    write_project(tmp_path)
    with run_server(tmp_path) as server:
        yield server


@pytest.fixture
def open_page(browser):
    """A function that opens a tab. No tab may raise an error or send a request to another host."""
    context = browser.new_context(viewport={'width': 1280, 'height': 720})
    script_errors, requested_urls = [], []
    context.on('weberror', lambda error: script_errors.append(error.error))
    context.on('request', lambda request: requested_urls.append(request.url))
    context.on('dialog', lambda dialog: dialog.accept())

    def open_page(url):
        page = context.new_page()
        page.goto(url)
        page.wait_for_function('() => viewer.isReady')
        return page

    yield open_page
    context.close()
    assert script_errors == []
    assert [url for url in requested_urls if not url.startswith(LOCAL_URL_PREFIXES)] == []


@pytest.fixture
def page(server, open_page):
    return open_page(server.address.format_url())
