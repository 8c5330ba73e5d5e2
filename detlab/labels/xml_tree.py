"""XML within limits: bounded size and depth, and no entities."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ExpatError, ParserCreate

from detlab.core.errors import LabelError
from detlab.labels.text import read_bytes

MAX_DEPTH = 50


def first_tag(head: str) -> str:
    """The name of the outermost element, in lower case."""
    tag = re.search(r"<([A-Za-z]\w*)", head)
    return tag[1].lower() if tag else ""


def read_xml(file: Path, megabytes: int) -> Element:
    """The file's tree, with all tags in lower case."""
    parser, builder, depth = ParserCreate(), TreeBuilder(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise LabelError(f"{file} is nested more than {MAX_DEPTH} levels deep.")
        builder.start(tag.lower(), attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.lower())

    def refuse_entity(*_: object) -> None:
        raise LabelError(f"{file} declares an XML entity. These are not expanded: write the value out.")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    parser.buffer_text = True
    try:
        parser.Parse(read_bytes(file, megabytes).lstrip(), True)
    except LabelError:
        raise
    except (ExpatError, ValueError, LookupError) as error:  # the last two: an encoding that expat lacks
        raise LabelError(f"{file} is not valid UTF-8 XML: {error}.") from error
    return builder.close()
