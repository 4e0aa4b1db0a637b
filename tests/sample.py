"""The sample's figures depend on the day that it is built for, so the plain tests all live on one day."""

from contextlib import closing
from dataclasses import replace
from datetime import date

SAMPLE_DAY = date(2027, 1, 4)


def opened_on_the_day(path):
    from erp_ai.database import open_database  # a bench has no SQLAlchemy

    source = open_database(path)
    profile = source.profile
    source.profile = lambda: replace(profile(), today=SAMPLE_DAY)
    return closing(source)
