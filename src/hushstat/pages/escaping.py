"""Any text, made safe to place in HTML or SVG."""

import html
import re

_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def escaped(text: object) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", str(text)))
