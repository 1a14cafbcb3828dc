"""Spreadsheets: calamine reads them, and XlsxWriter writes them."""
