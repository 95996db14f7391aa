"""A driver for Firefox. Playwright supports only its own patched build, so this uses Marionette."""

import shutil
from contextlib import contextmanager

import pytest

marionette_driver = pytest.importorskip('marionette_driver')
By, Keys, Wait = marionette_driver.By, marionette_driver.keys.Keys, marionette_driver.Wait

GUTTER_WIDTH = 70
_NAMED_KEYS = {
    'Shift': Keys.SHIFT,
    'Control': Keys.CONTROL,
    'Delete': Keys.DELETE,
    'Enter': Keys.RETURN,
    'Escape': Keys.ESCAPE,
    'Home': Keys.HOME,
    'PageDown': Keys.PAGE_DOWN,
    'Space': ' ',
    'Tab': Keys.TAB,
}


class FirefoxTab:
    """Sends real input events, and reads only the DOM."""

    def __init__(self, client):
        self.client = client

    def open_url(self, url):
        self.client.navigate(url)

    def evaluate(self, expression):
        return self.client.execute_script(
            f'const $ = selector => document.querySelector(selector); return {expression}'
        )

    def wait_until(self, expression, timeout=30):
        Wait(self.client, timeout, interval=0.1).until(
            lambda _: self.evaluate(f'Boolean({expression})'), message=expression
        )

    def wait_for_text(self, selector, text, timeout=30):
        self.wait_until(f'$({selector!r})?.textContent.includes({text!r})', timeout)

    def press_keys(self, *shortcuts):
        """Press shortcuts such as ``a``, ``Enter`` or ``Shift+D``."""
        actions = self.client.actions.sequence('key', 'keyboard')
        for shortcut in shortcuts:
            keys = [_NAMED_KEYS.get(name, name) for name in shortcut.split('+')]
            for key in keys:
                actions.key_down(key)
            for key in reversed(keys):
                actions.key_up(key)
        actions.perform()

    def click_element(self, selector):
        self.client.find_element(By.CSS_SELECTOR, selector).click()

    def drag_on_timeline(self, start_time, end_time, y):
        """Drag on a timeline that shows the whole video, ``y`` pixels below its top."""
        box = self.client.find_element(By.CSS_SELECTOR, '.track canvas').rect
        scale = (box['width'] - GUTTER_WIDTH) / self.evaluate("$('video').duration")
        start_x, end_x = (
            round(box['x'] + GUTTER_WIDTH + scale * x) for x in (start_time, end_time)
        )
        y = round(box['y'] + y % box['height'])
        actions = self.client.actions.sequence('pointer', 'mouse', {'pointerType': 'mouse'})
        actions.pointer_move(start_x, y).pointer_down().pointer_move(
            end_x, y
        ).pointer_up().perform()

    def seek_to(self, time):
        """Click the timeline's axis."""
        self.drag_on_timeline(time, time, y=-4)
        self.wait_until(f"Math.abs($('video').currentTime - {time}) < 0.05")


@contextmanager
def launch_firefox(download_directory):
    """Yield a ``FirefoxTab`` of a headless browser that resolves no host names."""
    program = shutil.which('firefox-esr') or shutil.which('firefox')
    if program is None:
        pytest.skip('needs firefox on the PATH')
    preferences = {
        'browser.download.folderList': 2,
        'browser.download.dir': str(download_directory),
        'browser.download.alwaysOpenPanel': False,
        'network.dns.disabled': True,
    }
    client = marionette_driver.marionette.Marionette(
        bin=program,
        app='fxdesktop',
        port=0,
        headless=True,
        prefs=preferences,
        gecko_log=str(download_directory / 'gecko.log'),
    )
    try:
        client.start_session()
        client.set_window_rect(width=1280, height=805)
        yield FirefoxTab(client)
    finally:
        client.cleanup()
        client.instance = None  # Its profile's finalizer fails if it runs at interpreter exit.
