"""A paper's text, page by page."""

import io
import logging
from functools import lru_cache
from pathlib import Path

from meta_agent_ros.documents import read_bytes
from meta_agent_ros.errors import InputError, import_extra

MAX_BYTES = 100 * 2**20
MAX_PAGES = 1000


def read_pages(path: Path) -> tuple[str, ...]:
    """From a PDF, or from text in which a form feed starts a page."""
    return _pages(read_bytes(path, MAX_BYTES), path)


@lru_cache(maxsize=1)
def _pages(content: bytes, path: Path) -> tuple[str, ...]:
    if b"%PDF-" in content[:1024]:
        pages = _pdf_pages(content, path)
    elif b"\0" in content:
        raise InputError(f"{path}: neither a PDF nor UTF-8 text")
    else:
        pages = content.decode("utf-8-sig", errors="replace").split("\f")
    if not "".join(pages).strip():
        raise InputError(f"{path}: it has no text; a scan needs OCR first")
    return tuple(pages)


def _pdf_pages(content: bytes, path: Path) -> list[str]:
    pypdf = import_extra("pypdf", "paper")
    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of every flaw that it mends
    try:
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        if len(pages) <= MAX_PAGES:
            return [page.extract_text() for page in pages]
    except Exception as error:  # a damaged PDF surfaces as almost any error
        raise InputError(f"{path}: not a readable PDF: {error}") from error
    raise InputError(f"{path}: more than {MAX_PAGES} pages")
