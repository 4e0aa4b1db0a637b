"""When a saved question runs for one reader, and what they get."""

from datetime import datetime, time
from typing import Literal

from dateutil.relativedelta import relativedelta
from pydantic import BaseModel, Field, model_validator


class Schedule(BaseModel):
    frequency: Literal["daily", "weekly", "monthly"]
    day: int = Field(default=1, ge=1, le=31)  # of the week, from Monday, or of the month
    at: str = Field(default="08:00", pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")
    email: bool = True
    only_rows: bool = False

    @model_validator(mode="after")
    def _weekday(self) -> "Schedule":
        if self.frequency == "weekly" and self.day > 7:
            raise ValueError("a weekly schedule's day is 1 (Monday) to 7 (Sunday)")
        return self

    def after(self, now: datetime) -> datetime:
        """By the wall clock, so 08:00 stays 08:00 when the clocks change. A short month uses its last day."""
        today = datetime.combine(now.date(), time.fromisoformat(self.at))
        steps = {
            "daily": (relativedelta(), relativedelta(days=1)),
            "weekly": (relativedelta(weekday=(self.day - 1) % 7), relativedelta(days=7)),
            "monthly": (relativedelta(day=self.day), relativedelta(months=1, day=self.day)),
        }
        return next(moment for step in steps[self.frequency] if (moment := today + step) > now)
