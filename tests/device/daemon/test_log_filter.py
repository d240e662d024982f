import logging

from cudlog.daemon.log_filter import RateLimitFilter


def count_passed_records(log_filter, record_count):
    return sum(log_filter.filter(logging.makeLogRecord({})) for _ in range(record_count))


def test_burst_is_limited():
    assert count_passed_records(RateLimitFilter(lambda: 0), 1000) == 30


def test_next_record_reports_dropped_count():
    times_s = [0]
    log_filter = RateLimitFilter(lambda: times_s[-1])
    count_passed_records(log_filter, 1000)
    times_s.append(300)
    record = logging.makeLogRecord({"msg": "Lost."})
    assert log_filter.filter(record)
    assert "970 lines" in record.getMessage()
