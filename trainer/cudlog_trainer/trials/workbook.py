"""The journal table and the full results, as an Excel workbook."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook

from cudlog_herd.summary.table import Row
from cudlog_trainer.trials.tables import JournalTable

_CHARACTERS_PER_LINE = 75  # of the caption and footnotes, across the narrowest table
_LINE_HEIGHT_PT = 15


def write_workbook(path: Path, table: JournalTable, sheets: Mapping[str, list[Row]]) -> None:
    """Write `table`, then one sheet for each list of rows. Text never becomes a formula."""
    with Workbook(str(path), {"in_memory": True}) as workbook:
        _write_journal_sheet(workbook, table)
        bold = workbook.add_format({"bold": True})
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            columns = list(dict.fromkeys(column for row in rows for column in row))
            for column_index, column in enumerate(columns):
                sheet.write_string(0, column_index, column, bold)
                for row_index, value in enumerate((row.get(column) for row in rows), 1):
                    if value is not None:
                        write = sheet.write_string if isinstance(value, str) else sheet.write_number
                        write(row_index, column_index, value)
            sheet.freeze_panes(1, 0)
            sheet.autofit()


def _write_journal_sheet(workbook: Any, table: JournalTable) -> None:
    sheet = workbook.add_worksheet("Table")
    sheet.hide_gridlines(2)
    sheet.fit_to_pages(1, 0)
    headings = ["Item", *table.treatments, "n", "SEM", *table.terms]
    last_column = len(headings) - 1

    def write_span(row: int, first: int, last: int, text: str, **style: object) -> None:
        cell_format = workbook.add_format(style)
        if first < last:
            sheet.merge_range(row, first, row, last, "", cell_format)
        sheet.write_string(row, first, text, cell_format)

    def write_paragraph(row: int, text: str, **style: object) -> None:
        write_span(row, 0, last_column, text, text_wrap=True, valign="top", **style)
        sheet.set_row(row, _LINE_HEIGHT_PT * (1 + len(text) // _CHARACTERS_PER_LINE))

    write_paragraph(0, table.caption, bold=True, bottom=1)
    write_span(1, 1, len(table.treatments), "Treatment", align="center", bottom=1)
    write_span(1, len(table.treatments) + 3, last_column, "P-value", align="center", bottom=1)
    for column, heading in enumerate(headings):
        write_span(2, column, column, heading, bottom=1, align="center" if column else "left")
        widths = [len(row[column].text + row[column].superscript) for row in table.rows]
        sheet.set_column(column, column, min(max(6, len(heading), *widths) + 3, 60))
    superscript = workbook.add_format({"font_script": 1})
    for row_index, row in enumerate(table.rows, 3):
        for column, cell in enumerate(row):
            style = {"align": "center" if column else "left", "bottom": int(row is table.rows[-1])}
            if cell.superscript:
                fragments = cell.text, superscript, cell.superscript
                sheet.write_rich_string(row_index, column, *fragments, workbook.add_format(style))
            elif cell.is_number:
                style["num_format"] = f"{0:.{len(cell.text.partition('.')[2])}f}"
                sheet.write_number(row_index, column, float(cell.text), workbook.add_format(style))
            else:
                write_span(row_index, column, column, cell.text, **style)
    for row_index, footnote in enumerate(table.footnotes, 3 + len(table.rows)):
        write_paragraph(row_index, footnote, font_size=9)
