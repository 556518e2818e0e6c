"""An XML parser that accepts the malformed files that PyBullet accepts."""

from html.parser import HTMLParser
from xml.etree.ElementTree import Element, TreeBuilder


class _LenientXmlParser(HTMLParser):
    """Builds an element tree even from XML that a strict parser refuses, as for a bare `&`."""

    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()
        self.root: Element | None = None
        self.is_complete = False  # whether the root element has been closed

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = self.builder.start(tag, {name: value or "" for name, value in attrs})
        if self.root is None:
            self.root = element

    def handle_endtag(self, tag: str) -> None:
        self.is_complete = self.builder.end(tag) is self.root

    def handle_data(self, data: str) -> None:
        self.builder.data(data)


def parse(contents: bytes) -> Element:
    """Return the root element of an XML file, or raise ValueError if the file is truncated.

    Tags are turned into lower case, and entities that the file defines are not expanded.
    """
    parser = _LenientXmlParser()
    parser.feed(contents.decode("latin-1"))
    if parser.root is None or not parser.is_complete:
        raise ValueError("it is cut short")
    return parser.root
