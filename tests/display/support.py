from html.parser import HTMLParser

HOSTILE = "<script>alert(\"1\")</script> &amp; 'q' \\N \\l\\"


class Parsed(HTMLParser):
    """What a browser would make of some HTML: its tags, and the text in each."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self._open.append({"tag": tag, "text": "", **dict(attributes)})
        self.elements.append(self._open[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        if self._open[-1]["tag"] != "style":
            for element in self._open:
                element["text"] += data

    @property
    def text(self):
        return self.elements[0]["text"]

    def texts(self, tag):
        return [element["text"] for element in self.elements if element["tag"] == tag]


def parsed(view):
    return Parsed(view._repr_mimebundle_()["text/html"])
