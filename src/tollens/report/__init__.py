"""Figures and self-contained HTML pages from plain data. Matplotlib and Jinja load on first use."""

from tollens.report.page import Block, Heading, Table, Text, render_page, write_page
from tollens.report.plots import Plot, Series, draw, save

__all__ = ["Block", "Heading", "Plot", "Series", "Table", "Text", "draw", "render_page", "save", "write_page"]
