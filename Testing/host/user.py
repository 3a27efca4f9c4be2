"""A user's mouse and keys, on the real Qt widgets."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from Testing.host.proxy import unwrap


def click_cell(table, row, column):
    table = unwrap(table)
    table.scrollToItem(table.item(row, column))
    middle = table.visualItemRect(table.item(row, column)).center()
    QTest.mouseClick(table.viewport(), Qt.LeftButton, pos=middle)
    QApplication.processEvents()


def type_in_cell(table, row, column, text):
    QApplication.processEvents()
    item = unwrap(table).item(row, column)
    assert item.flags() & Qt.ItemIsEditable
    item.setText(text)
    QApplication.processEvents()


def cells(table):
    QApplication.processEvents()
    return [[table.item(row, column).text() for column in range(table.columnCount)] for row in range(table.rowCount)]


def pick(box, title):
    """Choose a combo box's entry by part of its title."""
    QApplication.processEvents()
    box.currentIndex = next(row for row in range(box.count) if title in box.itemText(row))
    QApplication.processEvents()


def status(step):
    QApplication.processEvents()
    return step.ui.statusLabel.text
