import numpy as np

from cudlog_herd.report.charts import compute_chart


def test_missing_day_interrupts_line():
    chart = compute_chart(np.array([10, 5, np.nan, 0, np.nan]))
    assert chart.line_path == "m40 28 54 50h0m108 50h0"


def test_range_spans_high_to_low():
    chart = compute_chart(None, (np.array([np.nan, 5]), np.array([np.nan, 10])))
    assert chart.ranges_path == "m175 28v50"


def test_chart_without_values_is_none():
    assert compute_chart(np.full(3, np.nan)) is None
