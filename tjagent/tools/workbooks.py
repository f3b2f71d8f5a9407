"""A table as a download. It is a workbook, since only there does a cell say that it is text."""

import io

import trio

from tjagent.protocol.envelopes import Cell
from tjagent.tools.context import ServerContext

MAX_COLUMN_WIDTH = 60


async def save_workbook(context: ServerContext, name: str, rows: list[list[Cell]]) -> str:
    """The first row is the header."""
    return await context.save_file(f"{name}.xlsx", await trio.to_thread.run_sync(_workbook, rows))


def _workbook(rows: list[list[Cell]]) -> bytes:
    from openpyxl import Workbook  # Slow to import.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    book = Workbook()
    sheet = book.active
    for row_number, row in enumerate(rows, 1):
        for column_number, value in enumerate(row, 1):
            cell = sheet.cell(row_number, column_number)
            if isinstance(value, str):
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value)
                cell.data_type, cell.number_format = "s", "@"  # Neither `=A1` nor `007` changes.
            else:
                cell.value = value
    for header, column in zip(sheet[1], zip(*rows, strict=True), strict=True):
        header.font = Font(bold=True)
        widest = max(len(str(value or "").encode("gb18030", "replace")) for value in column)
        sheet.column_dimensions[header.column_letter].width = min(widest + 2, MAX_COLUMN_WIDTH)
    sheet.freeze_panes = "A2"
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
