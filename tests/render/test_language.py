from contextvars import copy_context

import pytest

from erp_ai.language import _, translator
from erp_ai.render.markup import CLOSE, OPEN, note


def translated(translation, action):
    def run():
        translator.set(lambda english: translation)
        return action()

    return copy_context().run(run)


def test_a_translation_may_reorder_its_values_which_stay_as_they_are():
    assert translated("{1} ← {0}", lambda: _("{0} to {1}", "{1}", r"\1")) == r"\1 ← {1}"


@pytest.mark.parametrize("broken", ["Zeilen {0}", "{0} {1} {2}", "{0.real} {1}", "{} {}"])
def test_a_translation_that_would_lose_or_invent_a_figure_is_passed_over(broken):
    assert translated(broken, lambda: _("{0} of {1}", 1, 25)) == "1 of 25"


def test_a_translation_stays_text():
    markup = translated('"><img src=x>', lambda: note(f"{OPEN}5{CLOSE}"))
    assert "<img" not in markup.html + markup.markdown and "img src=x" in markup.html
