from html.parser import HTMLParser
from xml.etree import ElementTree

HOSTILE = "<script>alert(\"1\")</script> &amp; 'q' \\N \\l\\"


class Parsed(HTMLParser):
    """What a browser would make of some HTML: its tags, and the text in each."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": "", **dict(attributes)})
        if tag != "img":
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        if self._open[-1]["tag"] not in ("style", "script"):
            for element in self._open:
                element["text"] += data

    @property
    def text(self):
        return self.elements[0]["text"]

    def texts(self, tag):
        return [element["text"] for element in self.elements if element["tag"] == tag]

    def of_class(self, css):
        return [element for element in self.elements if css in element.get("class", "").split()]


def svg_texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def parsed(view):
    return Parsed(view._repr_mimebundle_()["text/html"])
