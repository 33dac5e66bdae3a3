"""HTML and SVG in which all text is escaped, and the base of everything that displays itself."""

import re
from abc import ABC, abstractmethod
from base64 import b64encode
from functools import cache, lru_cache
from html import escape
from pathlib import Path


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, /, *children: str | None, **attributes: object) -> Markup:
    """An element. Whatever is None is left out, and `css` stands for `class`.

    >>> tag("td", "a < b", tag("i", "!"), css="wide", aria_label='"')
    '<td class="wide" aria-label="&quot;">a &lt; b<i>!</i></td>'
    """
    written = "".join([_attribute(k, str(v)) for k, v in attributes.items() if v is not None])
    inside = "" if name == "img" else f"{joined(*children)}</{name}>"
    return Markup(f"<{name}{written}>{inside}")


@lru_cache(512)  # Most are the same few classes.
def _attribute(key: str, value: str) -> str:
    return f' {"class" if key == "css" else key.replace("_", "-")}="{escape(value)}"'


def joined(*parts: str | None) -> Markup:
    escaped = [p if isinstance(p, Markup) else escape(p, quote=False) for p in parts if p]
    return Markup("".join(escaped))


def picture(svg: str, alt: str, **attributes: object) -> Markup:
    """SVG as an image, which an untrusted notebook shows although it strips the `svg` element."""
    address = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return tag("img", src=address, alt=alt, **attributes)


def only_if_styled(*children: str | None, css: str = "") -> Markup:
    """For what needs the stylesheet, which an untrusted notebook strips."""
    return tag("div", *children, css=f"sb-styled {css}".strip(), style="display: none")


@cache
def source(name: str) -> Markup:
    """A file of this folder, made small, since each output carries its own copy."""
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return Markup(" ".join(re.sub(r"(?s)/\*.*?\*/", "", text).split()))


def stylesheet(name: str) -> Markup:
    return tag("style", source(name))


class View(ABC):
    """Shows as HTML in a notebook and as text anywhere else."""

    @abstractmethod
    def markup(self) -> Markup:
        """The HTML, for use inside another view."""

    @abstractmethod
    def lines(self) -> list[str]:
        """The text."""

    def to_html(self) -> str:
        """The HTML with its styles. It loads nothing.

        >>> "a &lt; b" in Rows(["a < b"], "text").preview().to_html()
        True
        """
        # Jupyter would otherwise typeset what lies between two dollar signs in the data.
        css = "sb mathjax_ignore tex2jax_ignore"
        return str(
            tag("div", stylesheet("views.css"), self.markup(), css=css, style="padding: 6px 0")
        )

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/html": self.to_html(), "text/plain": repr(self)}


class SideBySide(View):
    """Views in a row, which wraps in a narrow window."""

    def __init__(self, *views: View) -> None:
        self._views = views

    def markup(self) -> Markup:
        return tag("div", *(view.markup() for view in self._views), css="sb-row")

    def lines(self) -> list[str]:
        return [line for view in self._views for line in ("", *view.lines())][1:]


def section(title: str, *body: str | None, beside: str | None = None) -> Markup:
    """A titled block, with a few quiet words beside the title."""
    heading = tag("div", tag("b", title), " ", beside and tag("span", beside), css="sb-heading")
    return tag("div", heading, *body, css="sb-section")
